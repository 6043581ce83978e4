// Package test runs the Node and Python packages, and stock Redis clients, against
// real nodes. It is in a module of its own, so that programs which import Weir do not
// depend on those clients. It needs node, npm, python and redis-cli, as .ci/run
// installs them.
package test
