package events

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strings"
)

// wrapper is something that producers and connectors put round a key, a value or a field.
type wrapper struct {
	name string
	// open returns what is inside, or absent if the value is no such wrapper.
	open func(t *tree, value ref) (ref, *Fault)
	// metadata names the members in which it carries the event's metadata.
	metadata [fieldCount]name
}

// wrappers are tried in this order, again and again, until none fits.
var wrappers = [...]*wrapper{connect, cloudEvent, massTransit, envelope, jsonString, valueObject}

var (
	connect    = &wrapper{name: "Connect's schema and payload", open: memberBeside("schema", "payload")}
	cloudEvent = &wrapper{
		name: "CloudEvents", open: memberBeside("specversion", "data", "data_base64"),
		metadata: [fieldCount]name{FieldMessageID: nameOf("id"), FieldEventType: nameOf("type"), FieldCreatedAt: nameOf("time")},
	}
	massTransit = &wrapper{
		name: "MassTransit", open: memberBeside("messageType", "message"),
		metadata: [fieldCount]name{FieldMessageID: nameOf("messageId"), FieldEventType: nameOf("messageType"), FieldCreatedAt: nameOf("sentTime")},
	}
	envelope    = &wrapper{name: "an envelope", open: memberBeside("Payload", "Payload"), metadata: ownNames}
	jsonString  = &wrapper{name: "JSON inside a string", open: (*tree).insideString}
	valueObject = &wrapper{name: "an object of one field", open: (*tree).onlyMember}
)

var (
	faultTooWrapped = &Fault{Cause: CauseTooDeep, Reason: fmt.Sprintf("the value has more than %d wrappers", MaxWrappers)}
	faultBinary     = &Fault{Cause: CauseUnreadable, Reason: "the value is Avro or Protobuf behind a Schema Registry frame; usersync reads JSON, so give the producer a JSON serializer"}
)

// memberBeside opens an object that has the member mark, to the first of bodies that it has.
func memberBeside(mark string, bodies ...string) func(*tree, ref) (ref, *Fault) {
	markName, bodyNames := nameOf(mark), namesOf(bodies...)
	return func(t *tree, value ref) (ref, *Fault) {
		if t.member(value, markName) != absent {
			for _, body := range bodyNames {
				if inner := t.member(value, body); t.kind(inner) != 'n' {
					return inner, nil
				}
			}
		}
		return absent, nil
	}
}

// onlyMember passes over the members that serializers add to name a type or an instance.
func (t *tree) onlyMember(value ref) (only ref, _ *Fault) {
	for m := range t.members(value) {
		switch label := t.nodes[m].label; {
		case label == "$type" || label == "$id" || label == "__type" || label == "@type" || label == "@class":
		case only != absent:
			return absent, nil
		default:
			only = m
		}
	}
	return only, nil
}

// insideString opens a string that holds JSON, as text or, where it stands for bytes, in base64.
func (t *tree) insideString(value ref) (ref, *Fault) {
	if known := t.nodes[value].inner; known != absent || t.kind(value) != '"' {
		return known, nil
	}
	data := bytesOf(t.text(value))
	if !startsAsJSON(data) {
		decoded, err := base64.StdEncoding.AppendDecode(nil, data)
		if _, framed := unframe(decoded); err != nil || !framed && !startsAsJSON(decoded) {
			return absent, nil
		}
		data = decoded
	}
	inner, fault := t.load(data)
	t.nodes[value].inner = inner
	return inner, fault
}

func startsAsJSON(data []byte) bool {
	data = withoutMargins(data)
	return len(data) > 0 && (data[0] == '{' || data[0] == '"')
}

// unframe takes off a Schema Registry frame: a zero byte and the schema's id,
// in four bytes or, as Apicurio writes it, in eight of which the first are zero.
func unframe(data []byte) (_ []byte, framed bool) {
	switch {
	case len(data) > 9 && bytes.HasPrefix(data, []byte{0, 0, 0, 0, 0, 0}):
		return data[9:], true
	case len(data) > 5 && data[0] == 0:
		return data[5:], true
	}
	return data, false
}

// load adds the JSON that a serializer's bytes hold.
func (t *tree) load(data []byte) (ref, *Fault) {
	if len(data) > MaxValueBytes {
		return absent, &Fault{Cause: CauseTooLarge, Reason: fmt.Sprintf("the value has %d bytes; the limit is %d", len(data), MaxValueBytes)}
	}
	data, framed := unframe(data)
	data = withoutMargins(data)
	root, fault := t.parse(data)
	if framed && !bytes.HasPrefix(data, []byte("{")) && t.kind(root) != '"' {
		return absent, faultBinary
	}
	return root, fault
}

// open takes one wrapper off a value. It returns a nil wrapper for a value that has none.
func (t *tree) open(value ref) (*wrapper, ref, *Fault) {
	if kind := t.kind(value); kind != '{' && kind != '"' {
		return nil, absent, nil
	}
	for _, w := range wrappers {
		if inner, fault := w.open(t, value); inner != absent || fault != nil {
			return w, inner, fault
		}
	}
	return nil, absent, nil
}

// layer is a value with the wrapper that it turned out to be, or nil.
type layer struct {
	value   ref
	wrapper *wrapper
}

// layers are a value and all that was found inside it, outermost first.
type layers struct {
	all   [MaxWrappers + 2]layer // an envelope does not count against the limit
	count int
}

func (l *layers) list() []layer { return l.all[:l.count] }

// peel takes every wrapper off the bytes. After a fault the outer layers still tell what they can.
func (t *tree) peel(data []byte, into *layers) *Fault {
	value, fault := t.load(data)
	for taken := 0; value != absent; into.count++ {
		l := &into.all[into.count]
		l.value = value
		if l.wrapper, value, fault = t.open(value); l.wrapper != nil && l.wrapper != envelope {
			taken++
		}
		if value != absent && (taken > MaxWrappers || into.count == len(into.all)-1) {
			value, fault = absent, faultTooWrapped
		}
	}
	return fault
}

// step returns a member of a value, or of the first layer inside it that has one of that name.
func (t *tree) step(value ref, n name) ref {
	for range MaxWrappers + 1 {
		if found := t.member(value, n); found != absent || value == absent {
			return found
		}
		_, value, _ = t.open(value) // what cannot be opened has no such member
	}
	return absent
}

// unboxed returns the content of a field that is an object only to wrap it. A string is never opened: it is someone's text.
func (t *tree) unboxed(value ref) ref {
	for i := 0; t.kind(value) == '{' && i < MaxWrappers; i++ {
		_, inner, _ := t.open(value) // only strings fail to open
		if inner == absent {
			break
		}
		value = inner
	}
	return value
}

// unwrappedText returns the text of a key or a header, without what serializers put round it.
func unwrappedText(data []byte) string {
	if n := len(data); n == 0 || isAlphanumeric(data[0]) && isAlphanumeric(data[n-1]) {
		return view(data)
	}
	t := newTree()
	defer t.release()
	var found layers
	if _ = t.peel(data, &found); found.count > 0 { // after a fault the last string may be plain text, such as {a GUID}
		return trimmed(t.text(found.all[found.count-1].value))
	}
	data, _ = unframe(data)
	return trimmed(strings.Trim(trimmed(view(data)), `"`))
}

func isAlphanumeric(c byte) bool { return c-'0' < 10 || (c|0x20)-'a' < 26 }

func withoutMargins(data []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\uFEFF")))
}
