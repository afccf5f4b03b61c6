package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"lakeward/internal/auth"
)

// rights is what a command line grants or revokes.
type rights struct {
	read, write, admin []string
	rate               string
}

func (r *rights) addFlags(cmd *cobra.Command, withRate bool) {
	cmd.Flags().StringSliceVar(&r.read, "read", nil, "`PATTERNS` of the topics that it may see")
	cmd.Flags().StringSliceVar(&r.write, "write", nil, "`PATTERNS` of the topics that it may produce to")
	cmd.Flags().StringSliceVar(&r.admin, "admin", nil, "`PATTERNS` of the topics that it may also configure, pause and delete")
	if withRate {
		cmd.Flags().StringVar(&r.rate, "rate", "", "the `SIZE` that it may send each second, or none")
	}
}

// each visits every named pattern with the user's list for that right.
func (r *rights) each(user *auth.User, visit func(right auth.Right, held *[]string, pattern string)) {
	for _, list := range []struct {
		right auth.Right
		held  *[]string
		named []string
	}{{auth.Read, &user.Read, r.read}, {auth.Write, &user.Write, r.write}, {auth.Admin, &user.Admin, r.admin}} {
		for _, pattern := range list.named {
			visit(list.right, list.held, strings.TrimSpace(pattern))
		}
	}
}

func (r *rights) grant(user *auth.User) {
	r.each(user, func(_ auth.Right, held *[]string, pattern string) {
		if !slices.Contains(*held, pattern) {
			*held = append(*held, pattern)
		}
	})
	if rate := strings.TrimSpace(r.rate); strings.EqualFold(rate, "none") {
		user.Rate = ""
	} else if rate != "" {
		user.Rate = rate
	}
}

// revoke refuses a pattern that was never granted, which a wider one may still cover.
func (r *rights) revoke(user *auth.User) (err error) {
	r.each(user, func(right auth.Right, held *[]string, pattern string) {
		if !slices.Contains(*held, pattern) {
			err = fmt.Errorf("user %q has no %s pattern %q; name one as 'lakeward user list' shows it", user.Name, right, pattern)
		}
		*held = slices.DeleteFunc(*held, func(p string) bool { return p == pattern })
	})
	return err
}
