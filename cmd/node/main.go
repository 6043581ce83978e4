// Command node is the Weir server and its command line. Build it under the
// name weir, as the Makefile does: a binary called node would shadow Node.js.
package main

import (
	"os"

	"github.com/weir/weir/internal/app/cli"
)

func main() {
	os.Exit(cli.Run(os.Args[1:], os.Stdout, os.Stderr))
}
