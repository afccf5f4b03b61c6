//go:build !unix

package auth

import "os"

func keepOwner(*os.File, string) error { return nil }

func syncFolder(string) error { return nil }
