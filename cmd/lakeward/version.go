package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func newVersionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version of this binary",
		Example: "  lakeward version\n  lakeward version --json | jq -r .version",
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return printResult(cmd, "lakeward "+version(), struct {
				Version string `json:"version"`
				Go      string `json:"go"`
				OS      string `json:"os"`
				Arch    string `json:"arch"`
			}{versionName(), runtime.Version(), runtime.GOOS, runtime.GOARCH})
		},
	}
	addJSONFlag(cmd)
	return cmd
}

// release is set by the linker, in what make builds.
var release string

func version() string {
	return fmt.Sprintf("%s %s %s/%s", versionName(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

// versionName falls back on the go command's stamp of the checkout's tag or commit.
func versionName() string {
	var stamped string
	if info, ok := debug.ReadBuildInfo(); ok {
		stamped = info.Main.Version
	}
	return cmp.Or(release, stamped, "(devel)")
}
