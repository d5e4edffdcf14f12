package secured

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// spellings returns the ways in which a program may write a marker.
func spellings(marker string) []string {
	forms := []string{
		marker, url.QueryEscape(marker), hex.EncodeToString([]byte(marker)),
		strings.Trim(strconv.QuoteToASCII(marker), `"`), strings.Trim(fmt.Sprintf("%d", []byte(marker)), "[]"),
	}
	// Base64 takes three bytes at a time, and the marker can start at any of them.
	for skip := range 3 {
		rest := marker[skip:]
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(rest[:len(rest)/3*3])))
	}
	return forms
}

// find returns the text around a marker, in any spelling and letter case, or "".
func find(text string, markers ...string) string {
	text = strings.ToLower(text)
	for _, marker := range markers {
		for _, form := range spellings(marker) {
			if at := strings.Index(text, strings.ToLower(form)); at >= 0 {
				return text[max(0, at-200):min(len(text), at+200)]
			}
		}
	}
	return ""
}

func assertHidden(t testing.TB, where, text string, markers ...string) {
	t.Helper()
	if found := find(text, markers...); found != "" {
		t.Errorf("%s shows a marker: %q", where, found)
	}
}

func TestFindSeesAnEncodedMarker(t *testing.T) {
	for _, marker := range append([]string{secret}, markers...) {
		for _, lead := range []string{"", "a", "ab"} {
			text := lead + marker + "z"
			asBytes, err := json.Marshal([]byte(text))
			require.NoError(t, err)
			for _, encoded := range []string{
				strings.ToUpper(text), string(asBytes), url.PathEscape(text), fmt.Sprintf("%+q", text), fmt.Sprintf("%x", text), fmt.Sprintf("%v", []byte(text)),
			} {
				assert.NotEmpty(t, find(encoded, marker), encoded)
			}
		}
	}
	assert.Empty(t, find("Ж*** +7***0580 q***@example.com", markers...))
}
