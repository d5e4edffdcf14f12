package events

import "slices"

var nameField = nameOf("Name")

// reading is one record with its wrappers off, in which fields can be looked up.
type reading struct {
	*tree
	rules   *Rules
	headers Headers
	layers  layers
	// payload is the object that describes the user, and beside the one that holds a mapped UserId.
	payload, beside ref
	// fault is why there is no payload.
	fault *Fault
}

// read takes the record's wrappers off. The caller releases the tree.
func (x *reading) read(rules *Rules, record Record) {
	x.tree, x.rules, x.headers = newTree(), rules, record.Headers
	fault := x.peel(record.Value, &x.layers)
	if path := rules.places[FieldUserID].path; len(path) > 1 {
		x.beside = x.follow(path[:len(path)-1])
	}
	for _, l := range slices.Backward(x.layers.list()) {
		if x.member(l.value, ownNames[FieldUserID]) != absent {
			x.payload = l.value
			return
		}
	}
	// The last layer is not an object where a wrapper holds something else, or an object has one field.
	for _, l := range slices.Backward(x.layers.list()) {
		if x.kind(l.value) == '{' {
			if fault == nil && (l.wrapper == nil || l.wrapper == valueObject) {
				x.payload = l.value
				return
			}
			break
		}
	}
	if x.fault = fault; fault == nil {
		x.fault = &Fault{Cause: CauseUnreadable, Reason: "the value or its payload is not a JSON object; usersync reads neither Avro nor Protobuf"}
	}
}

// follow returns the value at a path from the innermost layer that has one.
func (x *reading) follow(path []name) ref {
	for _, l := range slices.Backward(x.layers.list()) {
		if found := x.walk(x.member(l.value, path[0]), path[1:]); found != absent {
			return found
		}
	}
	return absent
}

func (x *reading) walk(from ref, path []name) ref {
	for _, n := range path {
		from = x.step(from, n)
	}
	return from
}

// mapped returns a field from the place that the mapping gives it.
func (x *reading) mapped(f Field) ref {
	place := x.rules.places[f]
	if place.path == nil {
		return x.header(place.header)
	}
	found := x.follow(place.path)
	if found == absent && place.path[0] == payloadField && len(place.path) > 1 {
		found = x.walk(x.payload, place.path[1:]) // the payload has come with no envelope
	}
	return x.unboxed(found)
}

var payloadField = nameOf("Payload")

// header adds a header's text to the tree.
func (x *reading) header(n name) ref {
	value := x.headers.value(n)
	if value == nil {
		return absent
	}
	return x.addText(unwrappedText(value))
}

// field returns a field of the payload.
func (x *reading) field(f Field) ref {
	if x.rules.mapped.Has(f) {
		return x.mapped(f)
	}
	for _, holder := range [...]ref{x.beside, x.payload} {
		if holder == absent {
			continue
		}
		if f <= FieldLastName {
			if found := x.step(x.own(holder, nameField), ownNames[f]); found != absent {
				return x.unboxed(found)
			}
		}
		if found := x.own(holder, ownNames[f]); found != absent {
			return x.unboxed(found)
		}
	}
	return absent
}

// own returns a member of the payload, which is open already, or of the holder of a mapped UserId, which may not be.
func (x *reading) own(holder ref, n name) ref {
	if holder == x.payload {
		return x.member(holder, n)
	}
	return x.step(holder, n)
}

// metadata calls each with the values that the record has for a field of the
// metadata, best first, until it returns false. foreign is set for a value that
// does not stand under the contract's own name. Headers count only if the value has none.
func (x *reading) metadata(f Field, each func(value ref, foreign bool) bool) {
	var found, done bool
	offer := func(value ref, foreign bool) {
		if value = x.unboxed(value); !done && trimmed(x.text(value)) != "" {
			found, done = true, !each(value, foreign)
		}
	}
	if x.rules.mapped.Has(f) {
		offer(x.mapped(f), true)
		return
	}
	enveloped := false
	for _, l := range slices.Backward(x.layers.list()) {
		if l.wrapper != nil && l.wrapper.metadata[f] != 0 && !done {
			offer(x.member(l.value, l.wrapper.metadata[f]), l.wrapper != envelope)
			enveloped = enveloped || l.wrapper == envelope
		}
	}
	// Inside an envelope, a CreatedAt is the user's and not the message's.
	for _, l := range slices.Backward(x.layers.list()) {
		if !enveloped && !done {
			offer(x.member(l.value, ownNames[f]), false)
		}
	}
	for i, n := range headerNames[f] {
		if !found {
			offer(x.header(n), i > 0)
		}
	}
}

// firstMetadata returns the best value of a field of the metadata as text, or "".
func (x *reading) firstMetadata(f Field) (text string, foreign bool) {
	x.metadata(f, func(value ref, isForeign bool) bool {
		text, foreign = trimmed(x.text(value)), isForeign
		return false
	})
	return text, foreign
}

// lookalikes returns the fields for which the payload or its Name has a value under a like name.
func (x *reading) lookalikes() (fields Fields) {
	for _, holder := range [...]ref{x.beside, x.payload, x.member(x.beside, nameField), x.member(x.payload, nameField)} {
		for m := range x.members(holder) {
			if x.text(m) != "" {
				fields |= synonymOf[x.nodes[m].name]
			}
		}
	}
	return fields
}
