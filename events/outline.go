package events

import (
	"slices"
	"strings"
)

// Outline is the shape of a record, from which a mapping can be guessed.
type Outline struct {
	// Wrappers are named outermost first.
	Wrappers []string
	// Found are the fields that the rules find.
	Found Fields
	// Leaves are the headers and the values at the end of every path. Their text is personal data.
	Leaves []Leaf
	// Fault is why the value cannot be read.
	Fault *Fault
}

// Leaf is a value with its place, as ParsePlace reads it.
type Leaf struct {
	Place, Text string
	// InPayload is false for a header, and for a member of an envelope.
	InPayload bool
}

// Is reports whether the leaf's own name, or that of its last two steps together, is the given one.
func (l Leaf) Is(text string) bool {
	steps := strings.Split(strings.TrimPrefix(l.Place, HeaderPrefix), ".")
	return nameOf(steps[len(steps)-1]) == nameOf(text) || nameOf(strings.Join(steps[max(0, len(steps)-2):], "")) == nameOf(text)
}

// Outline describes a record that is not a null value.
func (r *Rules) Outline(record Record) (o Outline) {
	var x reading
	x.read(r, record)
	defer x.release()
	o.Fault = x.fault
	for f := range fieldCount {
		found := !f.IsMetadata() && x.field(f) != absent
		if f.IsMetadata() {
			text, _ := x.firstMetadata(f)
			found = text != ""
		}
		if found {
			o.Found |= f.Set()
		}
	}
	for _, h := range record.Headers {
		o.Leaves = append(o.Leaves, Leaf{Place: HeaderPrefix + string(h.Key), Text: unwrappedText(h.Value)})
	}
	prefix := ""
	for _, l := range x.layers.list() {
		switch {
		case l.value == x.payload:
			x.addLeaves(&o, l.value, prefix, true)
			return o
		case l.wrapper == envelope:
			x.addLeaves(&o, l.value, "", false)
			prefix = "Payload."
		case l.wrapper != nil && !slices.Contains(o.Wrappers, l.wrapper.name):
			o.Wrappers = append(o.Wrappers, l.wrapper.name)
		}
	}
	return o
}

func (x *reading) addLeaves(o *Outline, object ref, prefix string, inPayload bool) {
	for m := range x.members(object) {
		label := x.nodes[m].label
		if !inPayload && x.nodes[m].name == payloadField || strings.Contains(label, ".") || strings.Count(prefix, ".") > MaxWrappers {
			continue
		}
		if inner, _ := x.insideString(m); x.kind(inner) == '{' { // other strings are leaves
			m = inner
		}
		if leaf := x.unboxed(m); x.kind(leaf) != '{' {
			o.Leaves = append(o.Leaves, Leaf{prefix + label, x.text(leaf), inPayload})
		}
		x.addLeaves(o, m, prefix+label+".", inPayload)
	}
}
