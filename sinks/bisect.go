package sinks

import (
	"errors"

	"github.com/usersync/usersync/events"
)

// Bisect calls try with the items. While it returns an *events.Fault, it calls it with
// each half, and at last tells refuse of the one item that is at fault. Any other error ends it.
func Bisect[T any](items []T, try func([]T) error, refuse func(T, *events.Fault)) error {
	var search func(items []T, atFault bool) (clean bool, _ error)
	search = func(items []T, atFault bool) (bool, error) {
		// Beside a clean half, the other is known to be at fault. Only a lone item needs the proof.
		if !atFault || len(items) == 1 {
			err := try(items)
			fault, atFault := errors.AsType[*events.Fault](err)
			if !atFault {
				return true, err
			}
			if len(items) == 1 {
				refuse(items[0], fault)
				return false, nil
			}
		}
		clean, err := search(items[:len(items)/2], false)
		if err == nil {
			_, err = search(items[len(items)/2:], clean)
		}
		return false, err
	}
	if len(items) == 0 {
		return nil
	}
	_, err := search(items, false)
	return err
}
