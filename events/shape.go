package events

import (
	"encoding/json/jsontext"
	"slices"
	"strings"
)

// shape is a JSON text that the decoder has accepted, with holes for its scalars. A producer's records differ in
// little else, and filling the holes takes a third of the time of decoding. Whatever does not fit goes to the decoder.
type shape struct {
	nodes   []node
	buckets [64]ref
	// before is the fixed text that leads up to each node, and last to the end.
	before []string
}

// A tree remembers the shapes of a few short texts. Learning one costs more than decoding, so few of those that fit none are learnt.
const mostShapes, longestShape, learnOneIn = 8, 4 << 10, 16

// learn remembers the shape of the tree's only text.
func (t *tree) learn() {
	if t.misfits++; t.misfits%learnOneIn != 1 || len(t.source) > longestShape {
		return
	}
	s, from := &shape{nodes: slices.Clone(t.nodes), buckets: t.buckets, before: []string{""}}, int32(0)
	for i := 1; i < len(s.nodes); i++ {
		n := &s.nodes[i]
		s.before = append(s.before, strings.Clone(t.source[from:n.start]))
		if from = n.stop; n.holds() {
			from, n.stop = n.start, n.stop-t.startOf(n.end) // which is the same in every text of this shape
		}
		n.label, n.raw = strings.Clone(n.label), ""
	}
	s.before = append(s.before, strings.Clone(t.source[from:]))
	t.shapes = slices.Insert(t.shapes[:min(len(t.shapes), mostShapes-1)], 0, s)
}

func (n *node) holds() bool { return n.kind == '{' || n.kind == '[' }

// startOf returns the end of the text for the place after the last node.
func (t *tree) startOf(at ref) int32 {
	if int(at) == len(t.nodes) {
		return int32(len(t.source))
	}
	return t.nodes[at].start
}

// fill gives an empty tree the nodes of its source, if that has the shape.
func (t *tree) fill(s *shape) bool {
	t.nodes = append(t.nodes, s.nodes[1:]...)
	nodes, rest, fits := t.nodes, t.source, true
	for i := 1; fits && i < len(nodes); i++ {
		n := &nodes[i]
		if rest, fits = strings.CutPrefix(rest, s.before[i]); fits {
			if n.start = int32(len(t.source) - len(rest)); !n.holds() {
				rest, fits = n.cutScalar(rest)
			}
		}
	}
	if !fits || rest != s.before[len(nodes)] {
		clear(nodes[1:])
		t.nodes = nodes[:1]
		return false
	}
	t.buckets = s.buckets
	for i := range nodes {
		if n := &nodes[i]; n.holds() {
			n.raw = t.source[n.start : t.startOf(n.end)+n.stop]
		}
	}
	return true
}

// cutScalar takes the node's value from the start of text. Of numbers it knows only the natural ones.
func (n *node) cutScalar(text string) (rest string, ok bool) {
	size := 0
	switch {
	case strings.HasPrefix(text, `"`):
		return n.cutString(text)
	case strings.HasPrefix(text, "null"), strings.HasPrefix(text, "true"):
		size = len("null")
	case strings.HasPrefix(text, "false"):
		size = len("false")
	default:
		for size < len(text) && text[size]-'0' < 10 {
			size++
		}
		if size == 0 || size > 1 && text[0] == '0' {
			return "", false
		}
	}
	n.kind, n.raw = text[0], text[:size]
	return text[size:], true
}

func (n *node) cutString(text string) (rest string, ok bool) {
	n.kind, n.plain = '"', true
	for i, escaped := 1, false; i < len(text); i++ {
		switch c := text[i]; {
		case c > '"' && c != '\\':
		case c == '\\':
			i, escaped = i+1, true
		case c < ' ':
			return "", false
		case c == '"' && escaped:
			unquoted, err := jsontext.AppendUnquote(make([]byte, 0, i), text[:i+1])
			n.raw = view(unquoted)
			return text[i+1:], err == nil
		case c == '"':
			n.raw = text[1:i]
			return text[i+1:], true
		}
	}
	return "", false
}
