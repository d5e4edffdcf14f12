package main

import (
	"fmt"
	"os"
)

type completionCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (*completionCmd) Help() string {
	return `Examples:

	source <(usersync completion bash)
	usersync completion fish | source`
}

// Run prints a script that calls the binary back, which answers when COMP_LINE is set.
func (c *completionCmd) Run() error {
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	_, err = fmt.Printf(map[string]string{
		"bash": "complete -C %q usersync\n",
		"zsh":  "autoload -U +X bashcompinit && bashcompinit\ncomplete -C %q usersync\n",
		"fish": "complete -f -c usersync -a '(COMP_LINE=(commandline -cp) %q)'\n",
	}[c.Shell], binary)
	return err
}
