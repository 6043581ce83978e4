// Package recipes is code to copy: each file solves one common problem with the
// Go client, under the policies beside it. See docs/recipes.md.
package recipes
