// Package doctest holds the README and docs/ to the product: their links,
// samples and commands. It has only tests.
package doctest
