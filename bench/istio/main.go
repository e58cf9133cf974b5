// A main package to edit, above all of istioctl.
package main

import (
	"os"

	"istio.io/istio/istioctl/cmd"
)

func main() {
	if cmd.GetRootCmd(os.Args[1:]).Execute() != nil {
		os.Exit(1)
	}
}
