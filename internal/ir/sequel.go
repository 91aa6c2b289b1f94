package ir

import "errors"

// Sequel asks for a script that goes on from earlier ones, as in a session. It may call their
// functions, and read variables that it does not assign. The Results of its Main are the variables that it leaves.
type Sequel struct {
	Name, Text string
	// Answer, if set, is the variable that takes the value of a text that is a lone expression.
	Answer string
	// Keeps says which of the variables that it assigns are wanted after it.
	Keeps func(name string) bool
}

// ErrIncomplete is matched by a syntax error that more text could mend.
var ErrIncomplete = errors.New("the script is incomplete")

// Incomplete returns an error with the given message that matches [ErrIncomplete].
func Incomplete(message string) error { return incompleteError(message) }

type incompleteError string

func (e incompleteError) Error() string { return string(e) }
func (incompleteError) Unwrap() error   { return ErrIncomplete }
