package search

import (
	"strings"

	"github.com/usersync/usersync/sinks/elastic/document"
)

// Each part of a term earns the score of the best tier that it reaches, and a
// user's score is the mean. No score depends on how common a name is.
const (
	scoreExact          = 100
	scoreEmailStart     = 94 // typed with a digit, a dot or the like, so hardly a name
	scoreSkeleton       = 90
	scoreEmailInside    = 86
	scoreWordIsEmail    = 84 // a plain word that is all of the part before the @
	scoreOtherReading   = 80
	scorePhoneEnd       = 80
	scorePhoneStart     = 75
	scorePrefix         = 74
	scoreWordStartsMail = 70
	scoreDeclined       = 70
	scoreSkeletonPrefix = 66
	scoreLatinDeclined  = 62 // rarer in Latin letters than an unfinished word is
	scorePhoneInside    = 60
	scoreShortForm      = 58
	scoreOtherPrefix    = 50
	scoreWordInsideMail = 46
	scoreTypo           = 36
	scoreSkeletonTypo   = 30
	scoreMended         = 26
	scoreDeclinedTypo   = 20
	scoreWideGuess      = 14

	// Bonuses order users within a tier; together they are less than a step
	// between two tiers of a name.
	bonusSurnameStart = 1
	bonusWholeSurname = 1.5
	bonusPosition     = 2

	// An exact match in the other layout ranks below any match of the text as
	// typed, and above a typo in it.
	retypedWeight = 0.44
)

// shortestInside is the fewest characters that are looked for in the middle of
// a phone or an email: fewer would match half of the company.
const shortestInside = 3

// builder writes the queries of one company.
type builder struct {
	spelling, skeleton, fullName, phone, email keys

	wide bool // add the guesses that are tried only when nothing else fits
}

// buildQuery is the only way to a query, and always filters by the scope.
func buildQuery(scope Scope, req Request, readings []reading, wide bool) query {
	root := boolQuery{Filter: []query{fieldIs("CompanyId", scope.company.String()), fieldIs("IsActive", "true")}}
	if req.Type != "" {
		root.Filter = append(root.Filter, fieldIsInAnyCase("Type", req.Type))
	}
	if req.Status != "" {
		root.Filter = append(root.Filter, fieldIsInAnyCase("Status", req.Status))
	}
	of := func(kind document.Kind) keys { return keys(document.KeyPrefix(scope.company, kind)) }
	b := builder{of(document.Spelling), of(document.Skeleton), of(document.FullName), of(document.Phone), of(document.Email), wide}
	var alternatives tiers
	for _, r := range readings {
		if !wide || r.canWiden() {
			alternatives = append(alternatives, b.reading(r))
		}
	}
	switch {
	case len(alternatives) > 0:
		root.Must = []query{alternatives.best()}
	case req.Term != "": // a term with nothing to look for must not list everyone
		root.Filter = append(root.Filter, fieldIs("IsActive", "false"))
	}
	return query{Bool: &root}
}

func (b builder) reading(r reading) query {
	all := boolQuery{Boost: 1 / float32(r.size())}
	if r.retyped {
		all.Boost *= retypedWeight
	}
	words := analyze(r.words)
	for i, w := range words {
		t := b.word(w, r.typos)
		if b.wide && r.typos {
			b.wideGuesses(&t, w, r.size() == 1, i == len(words)-1)
		}
		if count(w.text, isLatin) == len(w.text) {
			b.wordInEmail(&t, w.text, len(words) == 1)
		}
		all.Must = append(all.Must, t.best())
	}
	for _, n := range r.numbers {
		all.Must = append(all.Must, b.number(n).best())
	}
	for _, fragment := range r.emails {
		all.Must = append(all.Must, b.emailFragment(fragment).best())
	}
	all.Filter, all.Should = b.distinct(words), b.bonuses(words)
	return query{Bool: &all}
}

func (b builder) number(n number) (t tiers) {
	// Within Russia a number is dialled with 8 for +7, or with neither.
	starts := []string{n.digits}
	if !n.international {
		starts = append(starts, "7"+n.digits)
		if rest, ok := strings.CutPrefix(n.digits, "8"); ok {
			starts = append(starts, "7"+rest)
		}
	}
	t.add(scoreExact, b.phone.equal(starts...)...)
	t.add(scorePhoneStart, b.phone.startWith(starts...)...)
	const wholeNumber = len("79161234567")
	if !n.international && len(n.digits) >= shortestInside && len(n.digits) < wholeNumber {
		t.add(scorePhoneEnd, b.phone.contain(n.digits, "")...)
		t.add(scorePhoneInside, b.phone.contain(n.digits, "*")...)
	}
	if n.unbroken {
		t.add(scoreExact, b.spelling.equal(n.digits)...)
		if len(n.digits) >= shortestInside {
			t.add(scoreWordInsideMail, b.email.contain(n.digits, "*@*")...)
		}
	}
	return t
}

// emailFragment looks past the @ only if the fragment has one, or else every
// colleague would match the company's domain.
func (b builder) emailFragment(fragment string) (t tiers) {
	t.add(scoreExact, b.email.equal(fragment)...)
	t.add(scoreEmailStart, b.email.startWith(fragment)...)
	rest := "*"
	if !strings.Contains(fragment, "@") {
		t.add(scoreExact, b.email.startWith(fragment+"@")...)
		rest = "*@*"
	}
	if len(fragment) >= shortestInside && !isWholeAddress(fragment) {
		t.add(scoreEmailInside, b.email.contain(fragment, rest)...)
	}
	return t
}

// isWholeAddress keeps petrova@example.com from finding a.petrova@example.com,
// who is someone else.
func isWholeAddress(fragment string) bool {
	local, domain, _ := strings.Cut(fragment, "@")
	return local != "" && strings.Contains(strings.TrimSuffix(domain, "."), ".")
}

// wordInEmail lets a plain Latin word match the email. The middle of addresses
// costs a walk through all of the company's, so only a lone word looks there.
func (b builder) wordInEmail(t *tiers, word string, alone bool) {
	if alone || len(word) >= shortestInside {
		t.add(scoreWordStartsMail, b.email.startWith(word)...)
	}
	if alone {
		t.add(scoreWordIsEmail, b.email.startWith(word+"@")...)
	}
	if alone && len(word) >= shortestInside {
		t.add(scoreWordInsideMail, b.email.contain(word, "*@*")...)
	}
}
