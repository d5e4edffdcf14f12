package search

import (
	"slices"
	"strings"
)

// Each part of a term earns the score of the best tier that it reaches, and a
// user's score is the mean. No score depends on how common a name is.
const (
	scoreExact          = 100
	scoreEmailStart     = 94 // typed with a digit, a dot or the like, so hardly a name
	scoreSkeleton       = 90
	scoreEmailInside    = 86
	scoreWordIsEmail    = 84 // a plain word that is all of the part before the @
	scoreOtherMarks     = 92
	scoreJoined         = 82 // one word for several of the name
	scoreOtherReading   = 80
	scoreSplit          = 72 // several words for one of the name
	scorePhoneEnd       = 80
	scorePhoneStart     = 75
	scorePrefix         = 74
	scoreWordStartsMail = 70
	scoreDeclined       = 70
	scoreSkeletonPrefix = 66
	scoreLatinDeclined  = 62 // rarer in Latin letters than an unfinished word is
	scorePhoneInside    = 60
	scoreShortForm      = 58
	scorePetName        = 54
	scoreOtherPrefix    = 50
	scoreWordInsideMail = 46
	scoreTypo           = 36 // this and all below are guesses
	scoreSkeletonTypo   = 30
	scoreRespelled      = 28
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
	// An exact match of what is left of a term ranks below any match of all of it but a loose one.
	shortenedWeight = 0.6
)

// shortestInside is the fewest characters that are looked for in the middle of
// a phone or an email: fewer would match half of the company.
const shortestInside = 3

// plan is what a user must have to fit one reading, and how that is scored.
type plan struct {
	// The score is the weight times the sum of the parts and of any bonuses.
	weight         float32
	parts, bonuses []tiers
	needs          []lookup
	// words are those of the first parts.
	words []word
	// dropped is set if the plan passes over some of the term.
	dropped bool
}

func (p plan) size() int {
	size := len(p.needs)
	for _, t := range slices.Concat(p.parts, p.bonuses) {
		size += len(t)
	}
	return size
}

// maxClauses leaves the filters some of the 1,024 that the engine takes.
const maxClauses = 900

// plans returns those of one round. The wide one is asked only when the other finds nobody.
func (t term) plans(wide bool) (plans []plan) {
	if wide {
		plans = t.fragments.plans()
	}
	for _, r := range t.readings {
		if wide && r.canWiden() || !wide && (!r.shortened || !r.retyped) {
			plans = append(plans, r.plan(wide))
		}
	}
	room := maxClauses
	return slices.DeleteFunc(plans, func(p plan) bool {
		room -= p.size()
		return room < 0
	})
}

func (r reading) plan(wide bool) plan {
	words := analyze(r.words)
	p := plan{weight: 1 / float32(r.size()), words: words, dropped: r.shortened, needs: slices.Concat(r.needs, distinct(words))}
	if r.retyped {
		p.weight *= retypedWeight
	}
	if r.shortened {
		p.weight *= shortenedWeight
	} else {
		p.bonuses = bonuses(words)
	}
	for i, w := range words {
		t := w.tiers(r.typos && (wide || !r.shortened), wide)
		t.add(scoreSplit, skeletons.equal(joinedWithNeighbours(r.words, i)...)...)
		if !r.retyped && (wide || !r.shortened) {
			w.otherSpellings(&t, wide, r.size() == 1)
		}
		if wide && r.typos {
			w.wideGuesses(&t, r.size() == 1, i == len(words)-1)
		}
		if count(w.text, isLatin) == len(w.text) {
			wordInEmail(&t, w.text, len(words) == 1)
		}
		p.parts = append(p.parts, t)
	}
	for _, n := range r.numbers {
		p.parts = append(p.parts, n.tiers())
	}
	for _, fragment := range r.emails {
		p.parts = append(p.parts, emailFragment(fragment))
	}
	return p
}

// emailFragment looks past the @ only if the fragment has one, or else every
// colleague would match the company's domain.
func emailFragment(fragment string) (t tiers) {
	t.add(scoreExact, emails.equal(fragment)...)
	t.add(scoreEmailStart, emails.startWith(fragment)...)
	inside := contains
	if !strings.Contains(fragment, "@") {
		t.add(scoreExact, emails.startWith(fragment+"@")...)
		inside = containsBeforeAt
	}
	if len(fragment) >= shortestInside && !isWholeAddress(fragment) {
		t.add(scoreEmailInside, emails.have(inside, fragment)...)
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
func wordInEmail(t *tiers, word string, alone bool) {
	if alone || len(word) >= shortestInside {
		t.add(scoreWordStartsMail, emails.startWith(word)...)
	}
	if alone {
		t.add(scoreWordIsEmail, emails.startWith(word+"@")...)
	}
	if alone && len(word) >= shortestInside {
		t.add(scoreWordInsideMail, emails.have(containsBeforeAt, word)...)
	}
}
