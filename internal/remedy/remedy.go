// Package remedy attaches to an error the step that an operator should take.
package remedy

import "errors"

type remedied struct {
	cause error
	step  string
}

func (e *remedied) Error() string { return e.cause.Error() + "; " + e.step }
func (e *remedied) Unwrap() error { return e.cause }

// With returns cause followed by the step that mends it.
func With(cause error, step string) error { return &remedied{cause, step} }

// Split returns an error's text without its remedy, and the remedy, which may be empty.
func Split(err error) (cause, step string) {
	text := err.Error()
	if e, ok := errors.AsType[*remedied](err); ok {
		if end := len(text) - len("; "+e.step); end >= 0 && text[end:] == "; "+e.step {
			return text[:end], e.step
		}
	}
	return text, ""
}

// Has reports whether an error comes with a remedy.
func Has(err error) bool {
	_, ok := errors.AsType[*remedied](err)
	return ok
}

// NotChecked is why a check had nothing to look at. It is no failure.
type NotChecked string

func (n NotChecked) Error() string { return string(n) }

// Advice is what a check that has passed suggests. It is no failure.
type Advice string

func (a Advice) Error() string { return string(a) }
