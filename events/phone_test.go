package events

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPhonesAreNormalisedAndNeverGuessed(t *testing.T) {
	for text, want := range map[string]string{
		"8 (495) 123-45-67":                               "+74951234567",
		"\u202d+7 926 555-01-23\u202c":                    "+79265550123",
		"\u200e8\u00a0926\u2011555\u201101\u201123\ufeff": "+79265550123",
		"'+7 926 555\u200b01 23',":                        "+79265550123",
		"tel:+79265550123":                                "+79265550123",
		"9161234567":                                      "+79161234567",
		"8 10 375 29 4911911":                             "+375294911911",
		"+7 916 123-45-67 доб. 1":                         "+79161234567",
		"+72001234567":                                    "+72001234567", // an unknown range, untouched
		"8 200 123-45-67":                                 "",             // the same, respelled
		"+780012345670":                                   "",             // parsing would drop the 8
		"+7916123456":                                     "",
		"1234567":                                         "",
		"":                                                "",
	} {
		assert.Equal(t, want, russian.Phone(text), text)
	}
}

func TestTheRegionDecidesNationalNumbers(t *testing.T) {
	rules, err := NewRules("by", Mapping{})
	require.NoError(t, err)
	require.Equal(t, "+375294911911", rules.Phone("8 029 491-19-11"))
	_, err = NewRules("Russia", Mapping{})
	require.ErrorContains(t, err, "ISO 3166")
}

func TestTheMobileShortcutAgreesWithTheLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for prefix := range 1000 {
		number := fmt.Sprintf("+79%03d%06d", prefix, random.IntN(1_000_000))
		require.Equal(t, russian.parsePhone(number), russian.Phone(number))
	}
}

func TestTheSharedPhoneSpellings(t *testing.T) {
	data, err := os.ReadFile("../../shared/data/phones.tsv")
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("the reference data is not beside the checkout")
	}
	require.NoError(t, err)
	var checked int
	for line := range strings.Lines(string(data)) {
		if cells := strings.Split(line, "\t"); cells[1] == "INVALID" || isE164(cells[1]) {
			assert.Equal(t, strings.TrimPrefix(cells[1], "INVALID"), russian.Phone(cells[0]), cells[0])
			checked++
		}
	}
	require.Greater(t, checked, 200)
}

func TestMasksShowTooLittleToIdentify(t *testing.T) {
	require.Equal(t, []string{"И***", "+7***1234", "***", "***", "y***@example.com", "n***", ""}, []string{
		MaskName("Иванов"), MaskPhone("+79160001234"), MaskPhone("+71234"), MaskPhone("Иванов Иван"),
		MaskEmail("yulia@example.com"), MaskEmail("not an address"), MaskName(""),
	})
}
