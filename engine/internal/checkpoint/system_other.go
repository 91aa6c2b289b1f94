//go:build !unix

package checkpoint

import "os"

func inUse(*os.File) bool     { return false }
func syncFolder(string) error { return nil }
