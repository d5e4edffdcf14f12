package events

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// leaf is all that the rest of the package can learn of a node.
type leaf struct {
	label, text string
	kind        byte
	end, found  ref
}

// leavesOf parses a text with only those shapes, and returns the ones that the tree has then.
func leavesOf(text string, known []*shape) (leaves []leaf, _ *Fault, _ []*shape) {
	t := &tree{nodes: []node{{kind: 'n'}}, shapes: known}
	if _, fault := t.parse([]byte(text)); fault != nil {
		return nil, fault, t.shapes
	}
	for at, n := range t.nodes {
		leaves = append(leaves, leaf{n.label, t.text(ref(at)), n.kind, n.end, t.member(n.owner, n.name)})
	}
	return leaves, nil, t.shapes
}

// requireShapeChangesNothing reads a text after another, and reports whether it had that one's shape.
func requireShapeChangesNothing(t *testing.T, earlier, text string) (fitted bool) {
	_, _, known := leavesOf(earlier, nil)
	want, wantFault, _ := leavesOf(text, nil)
	got, fault, after := leavesOf(text, known)
	require.Equal(t, wantFault, fault, text)
	require.Equal(t, want, got, text)
	return fault == nil && len(after) == len(known)
}

const shaped = `{ "a\u0062" : HOLE, "list":[1,{"x":"]"}], "inner":{"empty":{},"last":HOLE} }`

func TestAShapeTakesOtherScalarsAndLeavesTheRestToTheDecoder(t *testing.T) {
	for value, fits := range map[string]bool{
		`"Юлия"`: true, `""`: true, `"\u042e\"\\"`: true, `"a,\"b\":{"`: true, `0`: true, `120`: true, `null`: true, `true`: true, `false`: true,
		`-1`: false, `1.5`: false, `{}`: false, `["x"]`: false, `"\ud800"`: false, `"x","more":1`: false,
		`01`: false, `nul`: false, `truer`: false, ``: false, `"x`: false, `"x\"`: false, `"\q"`: false, "\"\n\"": false, "\"\xff\"": false,
	} {
		require.Equal(t, fits, requireShapeChangesNothing(t, strings.ReplaceAll(shaped, "HOLE", `"x"`), strings.ReplaceAll(shaped, "HOLE", value)), value)
	}
	require.False(t, requireShapeChangesNothing(t, plain, plain+"{}"))
	require.False(t, requireShapeChangesNothing(t, plain, plain[:len(plain)-1]))
}

func FuzzShape(f *testing.F) {
	for _, record := range shapes {
		f.Add(string(record.Value), uint(40), uint(1), `\"`)
	}
	f.Add(strings.ReplaceAll(shaped, "HOLE", "1"), uint(14), uint(1), "null")
	f.Fuzz(func(t *testing.T, earlier string, at, cut uint, put string) {
		at = min(at, uint(len(earlier)))
		requireShapeChangesNothing(t, earlier, earlier[:at]+put+earlier[at:][min(cut, uint(len(earlier))-at):])
	})
}
