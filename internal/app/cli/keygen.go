package cli

import (
	"fmt"

	"github.com/weir/weir/internal/rpc/secret"
)

type keygenCommand struct{}

func (keygenCommand) Run(c *console) error {
	_, err := fmt.Fprintln(c.out, secret.Generate())
	return err
}
