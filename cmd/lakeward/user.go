package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"lakeward/internal/auth"
	"lakeward/internal/config"
)

func newUserCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "user",
		Short: "Manage users, their passwords and their rights",
		Long: `Manage the users file that 'lakeward serve --users' reads. A running server takes
up each change within a second, also on open connections. The file keeps only
salted hashes of passwords.`,
		Example: `  lakeward user add ingest --write 'logs.*' --users users.yaml
  lakeward user list --users users.yaml
  lakeward serve --users users.yaml`,
		SuggestFor: []string{"acl", "auth"},
		Args:       noSubcommand,
		RunE:       showHelp,
	}
	cmd.AddCommand(newUserAddCommand(), newUserPasswordCommand(), newUserGrantCommand(), newUserRevokeCommand(), newUserRemoveCommand(), newUserListCommand())
	for _, sub := range cmd.Commands() {
		addJSONFlag(sub)
		config.AddFlags(sub.Flags(), "users")
		sub.Flags().Lookup("users").Usage = "the users `FILE`"
	}
	return cmd
}

func usersFile(cmd *cobra.Command) (string, error) {
	c, err := loadConfig(cmd)
	if err != nil {
		return "", err
	}
	if c.Security.Guard.UsersFile == "" {
		return "", misusef("no users file is named; give --users FILE or LAKEWARD_USERS, as for the server")
	}
	return c.Security.Guard.UsersFile, nil
}

// userCommand makes a command that acts on one user, and reports with done.
func userCommand(verb, short, example, done string, run func(cmd *cobra.Command, path, name string) error) *cobra.Command {
	return &cobra.Command{
		Use: verb + " NAME", Short: short, Example: example,
		ValidArgsFunction: completeOne(userNames),
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				// What else was given may be a password, so it is not shown.
				return fmt.Errorf("name one user, like '%s ada'; a password is never an argument, and a pattern needs quotes", cmd.CommandPath())
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			name := strings.TrimSpace(args[0])
			path, err := usersFile(cmd)
			if err == nil {
				err = run(cmd, path, name)
			}
			if err != nil {
				return err
			}
			return printResult(cmd, fmt.Sprintf(done, name), struct {
				Name string `json:"name"`
				Done string `json:"done"`
			}{name, verb})
		},
	}
}

func editUser(path, name string, edit func(*auth.Users, *auth.User) error) error {
	return auth.EditUsers(path, func(users *auth.Users) error {
		user := users.Find(name)
		if user == nil {
			return fmt.Errorf("%s has no user %q; 'lakeward user list' lists them", path, name)
		}
		return edit(users, user)
	})
}

func newUserAddCommand() *cobra.Command {
	var login string
	var granted rights
	cmd := userCommand("add", "Add a user, with a password from the terminal or standard input",
		`  lakeward user add ingest --write 'logs.*' --rate 20MB
  lakeward user add ops --admin '*' < password.txt
  lakeward user add billing.example.com --login certificate --write invoices`,
		"Added user %q.", func(cmd *cobra.Command, path, name string) (err error) {
			user := auth.User{Name: name, Login: auth.Login(strings.ToLower(login))}
			granted.grant(&user)
			if user.Login == auth.ByPassword {
				if user.PasswordHash, err = askPasswordHash(cmd); err != nil {
					return err
				}
			}
			return auth.EditUsers(path, func(users *auth.Users) error {
				if users.Find(name) != nil {
					return fmt.Errorf("%s already has a user %q; change it with 'lakeward user password' or 'grant'", path, name)
				}
				users.List = append(users.List, user)
				return nil
			})
		})
	cmd.ValidArgsFunction, cmd.SuggestFor = nil, []string{"create", "new"}
	cmd.Flags().StringVar(&login, "login", string(auth.ByPassword), "`HOW` the user logs in: password, certificate or token")
	granted.addFlags(cmd, true)
	return cmd
}

func newUserPasswordCommand() *cobra.Command {
	return userCommand("password", "Change a password, and end the sessions of the old one", "  lakeward user password ingest",
		"Changed the password of %q.", func(cmd *cobra.Command, path, name string) error {
			hash, err := askPasswordHash(cmd)
			if err != nil {
				return err
			}
			return editUser(path, name, func(_ *auth.Users, user *auth.User) error {
				user.PasswordHash = hash
				return nil
			})
		})
}

func newUserGrantCommand() *cobra.Command {
	var granted rights
	cmd := userCommand("grant", "Give a user rights, or set its rate", "  lakeward user grant ingest --write 'metrics.*' --rate 50MB",
		"Changed the rights of %q.", func(_ *cobra.Command, path, name string) error {
			return editUser(path, name, func(_ *auth.Users, user *auth.User) error {
				granted.grant(user)
				return nil
			})
		})
	granted.addFlags(cmd, true)
	cmd.PreRunE = needsOneOf("read", "write", "admin", "rate")
	return cmd
}

func newUserRevokeCommand() *cobra.Command {
	var revoked rights
	cmd := userCommand("revoke", "Take back patterns that a user was granted", "  lakeward user revoke ingest --write 'metrics.*'",
		"Changed the rights of %q.", func(_ *cobra.Command, path, name string) error {
			return editUser(path, name, func(_ *auth.Users, user *auth.User) error { return revoked.revoke(user) })
		})
	revoked.addFlags(cmd, false)
	cmd.PreRunE = needsOneOf("read", "write", "admin")
	return cmd
}

func newUserRemoveCommand() *cobra.Command {
	return userCommand("remove", "Remove a user, and end its sessions", "  lakeward user remove ingest",
		"Removed user %q.", func(_ *cobra.Command, path, name string) error {
			return editUser(path, name, func(users *auth.Users, _ *auth.User) error {
				users.List = slices.DeleteFunc(users.List, func(user auth.User) bool { return user.Name == name })
				return nil
			})
		})
}

func newUserListCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the users and their rights", Example: "  lakeward user list --users users.yaml\n  lakeward user list --json", Args: noArguments, SuggestFor: []string{"ls"},
		RunE: func(cmd *cobra.Command, _ []string) error {
			path, err := usersFile(cmd)
			if err != nil {
				return err
			}
			users, err := auth.ReadUsers(path)
			if err != nil {
				return err
			}
			if wantsJSON(cmd) {
				return printJSONLines(cmd, users.List)
			}
			cell := func(items ...string) string { return cmp.Or(strings.Join(items, ","), "-") }
			rows := [][]string{{"USER", "LOGIN", "READ", "WRITE", "ADMIN", "RATE"}}
			for _, u := range users.List {
				rows = append(rows, []string{u.Name, string(u.Login), cell(u.Read...), cell(u.Write...), cell(u.Admin...), cell(u.Rate)})
			}
			return printColumns(cmd.OutOrStdout(), rows)
		},
	}
}
