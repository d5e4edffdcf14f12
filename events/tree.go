package events

import (
	"bytes"
	"encoding/json/jsontext"
	"fmt"
	"io"
	"iter"
	"math/bits"
	"strings"
	"sync"
	"unicode/utf8"
	"unsafe"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/text/unicode/norm"
)

// Limits on a record. One that is past them is refused.
const (
	MaxValueBytes = 512 << 10
	MaxDepth      = 64
	MaxWrappers   = 8
)

var (
	faultNotJSON = &Fault{Cause: CauseUnreadable, Reason: "the value is not valid JSON"}
	faultNotUTF8 = &Fault{Cause: CauseUnreadable, Reason: "the value is not UTF-8; usersync reads JSON, and neither Avro nor Protobuf"}
	faultTooDeep = &Fault{Cause: CauseTooDeep, Reason: fmt.Sprintf("the value nests deeper than %d levels", MaxDepth)}
)

// name stands for a field's name, whatever its letter case, hyphens and inner underscores.
type name uint64

// nameOf digests the text eight letters at a time. A leading underscore counts, since serializers mark their own fields with one.
func nameOf(text string) name {
	const odd = 0x9e3779b97f4a7c15
	var digest, word uint64
	for i := range len(text) {
		c := text[i]
		switch {
		case c >= utf8.RuneSelf:
			return name(xxhash.Sum64String(separators.Replace(strings.ToLower(norm.NFC.String(text)))))
		case i > 0 && (c == '_' || c == '-'):
			continue
		case word>>56 != 0:
			digest, word = bits.RotateLeft64((digest^word)*odd, 32), 0
		}
		word = word<<8 | uint64(c|0x20)
	}
	return name((digest ^ word) * odd)
}

var separators = strings.NewReplacer("_", "", "-", "")

// bucket is one of 64.
func (n name) bucket() uint8 { return uint8(n >> 58) }

func namesOf(texts ...string) []name {
	names := make([]name, len(texts))
	for i, text := range texts {
		names[i] = nameOf(text)
	}
	return names
}

// ref is a node's place in its tree.
type ref int32

// absent is the node that every failed lookup gives. It has no text and no members.
const absent ref = 0

// node is a JSON value. An object's members follow it; an array stays in one piece.
type node struct {
	// label is the member's name as written, and raw its JSON.
	label, raw string
	name       name
	// owner is the object that has this member, and earlier the member before it in its name's bucket.
	owner, earlier ref
	// end is the place after the last member, and inner the JSON found inside a string.
	end, inner ref
	// bare is set where raw is a header's text, with no quotes.
	bare bool
}

// tree holds the JSON texts of one record, each read once and none copied.
type tree struct {
	nodes   []node
	buckets [64]ref
	input   bytes.Buffer
	decoder jsontext.Decoder
}

var trees = sync.Pool{New: func() any { return new(tree) }}

func newTree() *tree {
	t := trees.Get().(*tree)
	t.nodes = append(t.nodes, node{})
	return t
}

// release lets go of the record, and with it of the whole fetch response that it lies in.
func (t *tree) release() {
	const usualNodes = 1024
	if len(t.nodes) <= usualNodes {
		clear(t.nodes)
		t.nodes, t.buckets, t.input = t.nodes[:0], [64]ref{}, bytes.Buffer{}
		trees.Put(t)
	}
}

// Of repeated names the last wins, and half a surrogate pair becomes U+FFFD.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// parse adds a JSON text and returns its root. The decoder's errors quote their input, so none is passed on.
func (t *tree) parse(data []byte) (ref, *Fault) {
	if !utf8.Valid(data) {
		return absent, faultNotUTF8
	}
	t.input = *bytes.NewBuffer(data)
	t.decoder.Reset(&t.input, lenient...)
	root := ref(len(t.nodes))
	if fault := t.readValue(view(data), ""); fault != nil {
		return absent, fault
	}
	if _, err := t.decoder.ReadToken(); err != io.EOF {
		return absent, faultNotJSON
	}
	return root, nil
}

// readValue adds the next value of text, and its members.
func (t *tree) readValue(text, label string) *Fault {
	kind, start, fault := t.readToken(text)
	at := len(t.nodes)
	t.nodes = append(t.nodes, node{label: label, name: nameOf(label)})
	switch kind {
	case '{':
		for fault == nil {
			var from int
			if kind, from, fault = t.readToken(text); kind != '"' {
				break
			}
			member := len(t.nodes)
			fault = t.readValue(text, unquote(text[from:t.decoder.InputOffset()]))
			m := &t.nodes[member]
			last := &t.buckets[m.name.bucket()]
			m.owner, m.earlier, *last = ref(at), *last, ref(member)
		}
	case '[':
		for depth := t.decoder.StackDepth(); fault == nil && t.decoder.StackDepth() >= depth; {
			_, _, fault = t.readToken(text)
		}
	}
	if fault == nil {
		t.nodes[at].raw, t.nodes[at].end = text[start:t.decoder.InputOffset()], ref(len(t.nodes))
	}
	return fault
}

// readToken returns the next token's kind, and where in text it starts.
func (t *tree) readToken(text string) (jsontext.Kind, int, *Fault) {
	start := int(t.decoder.InputOffset())
	token, err := t.decoder.ReadToken()
	switch {
	case err != nil:
		return 0, 0, faultNotJSON
	case t.decoder.StackDepth() > MaxDepth:
		return 0, 0, faultTooDeep
	}
	for text[start] <= ' ' || text[start] == ',' || text[start] == ':' {
		start++
	}
	return token.Kind(), start, nil
}

// addText adds a string that is not JSON.
func (t *tree) addText(text string) ref {
	at := ref(len(t.nodes))
	t.nodes = append(t.nodes, node{raw: text, bare: true, end: at + 1})
	return at
}

func (t *tree) members(of ref) iter.Seq[ref] {
	return func(yield func(ref) bool) {
		for m := of + 1; m < t.nodes[of].end && yield(m); m = t.nodes[m].end {
		}
	}
}

// member returns the last member of that name.
func (t *tree) member(of ref, n name) ref {
	m := t.buckets[n.bucket()]
	for m != absent && (t.nodes[m].name != n || t.nodes[m].owner != of) {
		m = t.nodes[m].earlier
	}
	return m
}

// kind returns the first byte of a value's JSON, and that of null for an absent one.
func (t *tree) kind(of ref) byte {
	switch {
	case of == absent:
		return 'n'
	case t.nodes[of].bare:
		return '"'
	}
	return t.nodes[of].raw[0]
}

// isText reports whether a value is a string, null or absent.
func (t *tree) isText(of ref) bool { return t.kind(of) == '"' || t.kind(of) == 'n' }

// text returns a string's text or another value's JSON; null and absent give "".
func (t *tree) text(of ref) string {
	switch kind := t.kind(of); {
	case kind == 'n':
		return ""
	case kind == '"' && !t.nodes[of].bare:
		return unquote(t.nodes[of].raw)
	}
	return t.nodes[of].raw
}

func unquote(quoted string) string {
	if strings.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(quoted)), quoted) // fails only on half a surrogate pair, which it replaces
	return view(text)
}

// view returns b as a string without copying it. Most snapshots of a backlog are dropped unread.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// bytesOf is the inverse of view. The bytes must not be changed.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
