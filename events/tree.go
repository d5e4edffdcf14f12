package events

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"iter"
	"math/bits"
	"slices"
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
		c := foldedLetters[text[i]]
		if c < ' ' {
			if text[i] >= utf8.RuneSelf {
				return name(xxhash.Sum64String(separators.Replace(strings.ToLower(norm.NFC.String(text)))))
			} else if i > 0 {
				continue
			}
		}
		if word>>56 != 0 {
			digest, word = bits.RotateLeft64((digest^word)*odd, 32), 0
		}
		word = word<<8 | uint64(c)
	}
	return name((digest ^ word) * odd)
}

// foldedLetters has each ASCII byte in lower case, and a value below the space for a separator and for any other byte.
var foldedLetters = func() (folded [256]byte) {
	for c := range utf8.RuneSelf {
		folded[c] = byte(c) | 0x20
	}
	folded['_'], folded['-'] = 1, 2
	return folded
}()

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
	// label is the member's name as written, and raw its JSON or its plain text.
	label, raw string
	name       name
	// owner is the object that has this member, and earlier the member before it in its name's bucket.
	owner, earlier ref
	// end is the place after the last member, and inner the JSON found inside a string.
	end, inner ref
	// start and stop are where it lies in its text.
	start, stop int32
	// kind is the first byte of the JSON, and plain is set for a string that needs no unquoting.
	kind  byte
	plain bool
}

// tree holds the JSON texts of one record, each read once and none copied.
type tree struct {
	nodes   []node
	buckets [64]ref
	input   bytes.Buffer
	decoder jsontext.Decoder
	// source is the JSON that is being read, and escapes is set if it has a backslash.
	source  string
	escapes bool
	// shapes outlast the record, and misfits counts the records that have had none of them.
	shapes  []*shape
	misfits int
}

var trees = sync.Pool{New: func() any { return new(tree) }}

func newTree() *tree {
	t := trees.Get().(*tree)
	t.nodes = append(t.nodes, node{kind: 'n'})
	return t
}

// release lets go of the record, and with it of the whole fetch response that it lies in.
func (t *tree) release() {
	const usualNodes = 1024
	if len(t.nodes) <= usualNodes {
		clear(t.nodes)
		t.nodes, t.buckets, t.input, t.source = t.nodes[:0], [64]ref{}, bytes.Buffer{}, ""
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
	const first = absent + 1
	root := ref(len(t.nodes))
	if t.source = view(data); root == first && slices.ContainsFunc(t.shapes, t.fill) {
		return root, nil
	}
	t.input, t.escapes = *bytes.NewBuffer(data), bytes.IndexByte(data, '\\') >= 0
	t.decoder.Reset(&t.input, lenient...)
	if fault := t.readValue(absent, ""); fault != nil {
		return absent, fault
	}
	if _, err := t.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return absent, faultNotJSON
	}
	if root == first {
		t.learn()
	}
	return root, nil
}

// readValue adds the next value as a member of owner, and then its own members.
func (t *tree) readValue(owner ref, label string) *Fault {
	token := t.readToken()
	if token == "" {
		return faultNotJSON
	}
	at := ref(len(t.nodes))
	t.nodes = append(t.nodes, node{})
	n := &t.nodes[at]
	n.label, n.raw, n.kind, n.end, n.stop = label, token, token[0], at+1, int32(t.decoder.InputOffset())
	n.start = n.stop - int32(len(token))
	if owner != absent {
		n.name, n.owner = nameOf(label), owner
		last := &t.buckets[n.name.bucket()]
		n.earlier, *last = *last, at
	}
	switch n.kind {
	case '"':
		if n.plain = !t.escapes; n.plain {
			n.raw = token[1 : len(token)-1]
		}
	case '{', '[':
		if fault := t.readInside(at); fault != nil {
			return fault
		}
		n = &t.nodes[at]
		n.stop, n.end = int32(t.decoder.InputOffset()), ref(len(t.nodes))
		n.raw = t.source[n.start:n.stop]
	}
	return nil
}

// readInside reads to the end of the object or the array that has just begun.
func (t *tree) readInside(of ref) *Fault {
	isObject := t.nodes[of].kind == '{'
	for depth := t.decoder.StackDepth(); t.decoder.StackDepth() >= depth; {
		if t.decoder.StackDepth() > MaxDepth {
			return faultTooDeep
		}
		token := t.readToken()
		if token == "" {
			return faultNotJSON
		}
		if !isObject || token == "}" {
			continue
		}
		label := token[1 : len(token)-1]
		if t.escapes {
			label = unquote(token)
		}
		if fault := t.readValue(of, label); fault != nil {
			return fault
		}
	}
	return nil
}

// readToken returns the next token as it is written, or "" if there is no valid one.
func (t *tree) readToken() string {
	start := t.decoder.InputOffset()
	if _, err := t.decoder.ReadToken(); err != nil {
		return ""
	}
	for c := t.source[start]; c == ',' || c == ':' || c <= ' '; c = t.source[start] {
		start++
	}
	return t.source[start:t.decoder.InputOffset()]
}

// addText adds a string that is not JSON.
func (t *tree) addText(text string) ref {
	at := ref(len(t.nodes))
	t.nodes = append(t.nodes, node{raw: text, kind: '"', plain: true, end: at + 1})
	return at
}

func (t *tree) members(of ref) iter.Seq[ref] {
	return func(yield func(ref) bool) {
		for m := of + 1; m < t.nodes[of].end; m = t.nodes[m].end {
			if !yield(m) {
				return
			}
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
func (t *tree) kind(of ref) byte { return t.nodes[of].kind }

// isText reports whether a value is a string, null or absent.
func (t *tree) isText(of ref) bool { return t.kind(of) == '"' || t.kind(of) == 'n' }

// text returns a string's text or another value's JSON; null and absent give "".
func (t *tree) text(of ref) string {
	switch n := &t.nodes[of]; {
	case n.kind == 'n':
		return ""
	case n.kind == '"' && !n.plain:
		return unquote(n.raw)
	default:
		return n.raw
	}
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
