package cli

import "github.com/weir/weir/internal/app/admin"

type forgetCommand struct {
	Name string `arg:"" help:"A member that \"weir status\" says is missing."`
	format
	remote
}

func (forgetCommand) Help() string {
	return "A node that went without leaving keeps the cluster unhealthy until it is back or replaced. " +
		"Forget it if the cluster is to stay smaller. Should it ever return, its usage still counts."
}

func (cmd *forgetCommand) Run(c *console) error {
	var done admin.Member
	if err := cmd.ask("/v1/forget", admin.Member{Name: cmd.Name}, &done); err != nil {
		return err
	}
	return cmd.print(c, done, func(p *page) { p.linef("The cluster no longer waits for %s.", done.Name) })
}
