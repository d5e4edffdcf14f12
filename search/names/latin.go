package names

import "unicode/utf8"

// latin spells а to я the way most people write them in English.
var latin = [32]string{
	"a", "b", "v", "g", "d", "e", "zh", "z", "i", "y", "k", "l", "m", "n", "o", "p",
	"r", "s", "t", "u", "f", "kh", "ts", "ch", "sh", "shch", "", "y", "", "e", "yu", "ya",
}

// AppendLatin appends words from AppendWords with their Russian letters
// transliterated: щукина becomes shchukina.
func AppendLatin(dst, words []byte) []byte {
	for len(words) > 0 {
		r, size := utf8.DecodeRune(words)
		if r >= 'а' && r <= 'я' {
			dst = append(dst, latin[r-'а']...)
		} else {
			dst = append(dst, words[:size]...)
		}
		words = words[size:]
	}
	return dst
}
