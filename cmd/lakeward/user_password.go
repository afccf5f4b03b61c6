package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"lakeward/internal/auth"
	"lakeward/internal/credentials"
)

// askPasswordHash reads a new password from the terminal, or else from standard input.
func askPasswordHash(cmd *cobra.Command) (string, error) {
	password, err := interruptibly(cmd, func() (string, error) {
		if !term.IsTerminal(int(os.Stdin.Fd())) {
			return credentials.ReadSecret(os.Stdin, "standard input")
		}
		first, err := promptUnechoed(cmd, "Password: ")
		if err != nil {
			return "", err
		}
		second, err := promptUnechoed(cmd, "Once more: ")
		if err == nil && first != second {
			err = errors.New("the two passwords differ; try again")
		}
		return first, err
	})
	if err != nil {
		return "", err
	}
	if password != strings.TrimSpace(password) {
		printWarning(cmd, "the password starts or ends with a space, which clients must send too")
	}
	return auth.HashPassword(password)
}

func promptUnechoed(cmd *cobra.Command, prompt string) (string, error) {
	cmd.PrintErr(prompt)
	defer cmd.PrintErrln()
	line, err := term.ReadPassword(int(os.Stdin.Fd()))
	if err != nil {
		return "", fmt.Errorf("reading the password: %w", err)
	}
	return string(line), nil
}
