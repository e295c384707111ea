package main

import (
	"errors"

	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
)

// advised is a failure with what to do about it. Only the advice, which is ours, is printed as it is.
type advised struct {
	cause  error
	advice string
}

func (a advised) Error() string { return show.Text(a.cause.Error()) + "\n" + a.advice }

// printable makes an error, which may quote anyone's text, safe for a terminal.
func printable(err error) error {
	if _, safe := errors.AsType[advised](err); err == nil || safe {
		return err
	}
	return errors.New(show.Text(err.Error()))
}
