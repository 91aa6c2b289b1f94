//go:build !linux

package main

import "errors"

func uncache(string) error { return errors.New("only Linux can take a file out of its cache") }
