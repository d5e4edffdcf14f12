package httpapi_test

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/search/httpapi"
	"github.com/usersync/usersync/search/names"
	"github.com/usersync/usersync/search/searchtest"
)

// scheme spells with the given pairs, and the letters that all schemes share.
func scheme(pairs string) func(string) string {
	const shared = "а:a б:b в:v г:g д:d е:e ё:e з:z и:i к:k л:l м:m н:n о:o п:p р:r с:s т:t у:u ф:f ъ: ы:y ь: э:e"
	var table []string
	for pair := range strings.FieldsSeq(pairs + " " + shared) {
		from, to, _ := strings.Cut(pair, ":")
		table = append(table, from, to)
	}
	return strings.NewReplacer(table...).Replace
}

var (
	english    = scheme("ий:y ье:ye ё:yo ж:zh й:y х:kh ц:ts ч:ch ш:sh щ:shch ю:yu я:ya")
	passport   = scheme("ж:zh й:i х:kh ц:ts ч:ch ш:sh щ:shch ю:iu я:ia ъ:ie")
	chat       = scheme("кс:x ж:j й:i х:h ц:c ч:ch ш:sh щ:sch ю:yu я:ya ы:i ь:'")
	german     = scheme("ий:i ье:je в:w ё:jo ж:zh й:j х:ch ц:tz ч:tsch ш:sch щ:schtsch ю:ju я:ja")
	french     = scheme("ге:gue ги:gui у:ou ё:io ж:j й:ï х:kh ц:ts ч:tch ш:ch щ:chtch ю:iou я:ia")
	polish     = scheme("в:w ж:ż й:j х:ch ц:c ч:cz ш:sz щ:szcz ю:ju я:ja")
	scientific = scheme("ё:ë ж:ž й:j х:x ц:c ч:č ш:š щ:šč ю:ju я:ja ь:ʹ")
)

// mixer makes terms with two or three difficulties at once.
type mixer struct{ *rand.Rand }

func (m mixer) latin(text string) string {
	return []func(string) string{english, passport, chat}[m.IntN(3)](text)
}

func (m mixer) european(text string) string {
	return []func(string) string{german, french, polish, scientific}[m.IntN(4)](text)
}

// typo swaps, drops, replaces or inserts one letter.
func (m mixer) typo(word string) string {
	alphabet := []rune("abcdefghijklmnopqrstuvwxyz")
	if names.IsCyrillic(word) {
		alphabet = []rune("абвгдежзийклмнопрстуфхцчшщыьэюя")
	}
	letters, stray := []rune(word), alphabet[m.IntN(len(alphabet))]
	switch i := m.IntN(len(letters) - 1); m.IntN(4) {
	case 0:
		letters[i], letters[i+1] = letters[i+1], letters[i]
	case 1:
		letters = slices.Delete(letters, i, i+1)
	case 2:
		letters[i] = stray
	default:
		letters = slices.Insert(letters, i, stray)
	}
	return string(letters)
}

// cut drops up to three letters, and leaves at least four.
func (m mixer) cut(word string) string {
	letters := []rune(word)
	return string(letters[:max(min(4, len(letters)), len(letters)-1-m.IntN(3))])
}

func instrumental(surname string) string {
	if stem, feminine := strings.CutSuffix(surname, "а"); feminine {
		return stem + "ой"
	}
	return surname + "ым"
}

func initial(name string) string { return string([]rune(name)[:1]) + "." }

// The labels follow from the rule that made each term: the user it was made
// from, and namesakes. A term can fit others as well, which counts as a miss.
func TestEvaluationOfMixedDifficulties(t *testing.T) {
	users := evaluationUsers(t, "search")
	s := serve(t, searchtest.New(t, users...).Searcher, httpapi.Config{})
	m := mixer{rand.New(rand.NewPCG(1, 2))}
	type person struct{ last, first, middle, phone string }
	mixtures := []struct {
		class string
		term  func(p person) string
	}{
		{"initials", func(p person) string { return p.last + " " + initial(p.first) + initial(p.middle) }},
		{"latin initials", func(p person) string { return m.latin(initial(p.first) + initial(p.middle) + " " + p.last) }},
		{"latin prefix", func(p person) string { return m.latin(p.first) + " " + m.cut(m.latin(p.last)) }},
		{"latin typo", func(p person) string { return m.typo(m.latin(p.last)) + " " + m.latin(p.first) }},
		{"latin declined", func(p person) string { return m.latin(instrumental(p.last) + " " + p.first) }},
		{"european", func(p person) string { return m.european(p.first + " " + p.last) }},
		{"two scripts", func(p person) string { return p.last + " " + m.latin(p.first) }},
		{"surname and phone", func(p person) string { return m.typo(p.last) + " " + p.phone[len(p.phone)-4:] }},
		{"typo in each word", func(p person) string { return m.typo(p.last) + " " + m.typo(p.first) }},
		{"typo declined", func(p person) string { return m.typo(instrumental(p.last)) + " " + p.first }},
		{"typo prefix", func(p person) string { return p.first + " " + m.typo(m.cut(p.last)) }},
		{"layout prefix", func(p person) string { return names.InUSLayout(p.last + " " + m.cut(p.first)) }},
		{"layout typo", func(p person) string { return names.InUSLayout(m.typo(p.last) + " " + p.first) }},
		{"layout of latin", func(p person) string { return names.InRussianLayout(passport(p.last + " " + p.first)) }},
	}

	declinable := regexp.MustCompile(`^[А-Я][а-яё]{4,}(ов|ев|ин)а?$`)
	suitable := slices.DeleteFunc(slices.Clone(users), func(u events.User) bool {
		return !u.IsActive() || !declinable.MatchString(u.LastName) || !names.IsCyrillic(u.MiddleName)
	})
	name := func(u *events.User) string {
		return names.Likeliest(strings.Join(names.Words(u.LastName+" "+u.FirstName), ""))
	}
	namesakes := map[string][]*events.User{}
	for i := range users {
		namesakes[name(&users[i])] = append(namesakes[name(&users[i])], &users[i])
	}
	var queries []labelledQuery
	for _, mixture := range mixtures {
		for range 100 {
			u := &suitable[m.IntN(len(suitable))]
			q := labelledQuery{Class: mixture.class, Company: u.CompanyID, Term: mixture.term(person{
				strings.ToLower(u.LastName), strings.ToLower(u.FirstName), strings.ToLower(u.MiddleName), u.Phone,
			})}
			for _, namesake := range namesakes[name(u)] {
				q.Relevant = append(q.Relevant, namesake.ID)
			}
			queries = append(queries, q)
		}
	}
	_, overall := evaluate(t, s, queries)
	assert.GreaterOrEqual(t, overall.share(overall.first), 95.0, "hit@1")
	assert.GreaterOrEqual(t, overall.share(overall.topTen), 97.0, "hit@10")
}
