package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"lakeward/internal/config"
	"lakeward/internal/registry/remote"
	"lakeward/internal/status"
)

func newImportSchemasCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import-schemas --registry-url URL",
		Short: "Copy an existing schema registry into the built-in one",
		Long: `Copy every subject of an existing schema registry into a running server's
built-in one, with its versions, ids, GUIDs, references, soft deletions and
compatibility levels. The source is only read. It is safe to repeat, and a
repeat copies what is new. It needs the admin right on all topics.`,
		Example: "  lakeward import-schemas --registry-url https://registry.example.com",
		Args:    noArguments,
		RunE:    importSchemas,
	}
	addJSONFlag(cmd)
	config.AddFlags(cmd.Flags(), append(config.RegistryFlags, config.ServerFlags...)...)
	return cmd
}

func importSchemas(cmd *cobra.Command, _ []string) error {
	c, err := loadConfig(cmd)
	switch {
	case err != nil:
		return err
	case c.Registry.URL == "":
		return misusef("name the registry to copy with --registry-url")
	case c.Registry.URL == c.Server:
		return misusef("--registry-url and --server are the same; name Lakeward's HTTP port with --server")
	}
	from, err := remote.Connect(c.Registry)
	if err != nil {
		return misuse(err)
	}
	server, err := serverClient(c)
	if err != nil {
		return err
	}
	// Any registry would take the import, and one may well be on the default port.
	if _, err := (status.Client{Server: c.Server, HTTP: server}).Tables(cmd.Context()); err != nil {
		return err
	}
	display := newProgress(cmd.ErrOrStderr())
	report, err := remote.Copy(cmd.Context(), from, &remote.Client{URL: c.Server, HTTP: server}, func(subject string, versions int) {
		display.draw(func() string { return fmt.Sprintf("copied %s of %+q", counted(int64(versions), "version"), subject) })
	})
	display.end()
	for _, failure := range report.Failures {
		cmd.PrintErrln("lakeward: not copied:", printable(failure.Error()))
	}
	if err != nil {
		return fmt.Errorf("%w; run the command again to go on", err)
	}
	copied := struct {
		Subjects int `json:"subjects"`
		Versions int `json:"versions"`
		Refused  int `json:"refused"`
	}{report.Subjects, report.Versions, len(report.Failures)}
	if err := printResult(cmd, fmt.Sprintf("Copied with their ids: versions %d, subjects %d.", report.Versions, report.Subjects), copied); err != nil {
		return err
	}
	if len(report.Failures) > 0 {
		return problemsf("the copy is not complete: %d refused, as listed above", len(report.Failures))
	}
	return nil
}
