package search

// This file finds a person in text of which the rest cannot be understood, such as a signature or a table's row.

import (
	"slices"
	"strings"

	"github.com/usersync/usersync/search/names"
)

// The scores of fragments, all of which are guesses. A user who has a second kind gets a bonus.
const (
	scoreNameFragment  = 56
	scoreEmailFragment = 54
	scorePhoneFragment = 52
	bonusFragment      = 10
)

// fragments are the parts of a term that are enough by themselves: a surname beside a first name, a whole phone, a whole email.
type fragments struct {
	// units are the words. A hyphenated name is one, and "" stands for whatever is no word.
	units    []string
	contacts reading
}

func fragmentsOf(tokens []string) (f fragments) {
	for _, token := range tokens {
		if strings.ContainsFunc(token, func(r rune) bool { return isDigit(r) || r == '@' }) {
			f.units = append(f.units, "")
			continue
		}
		for piece := range strings.FieldsFuncSeq(token, func(r rune) bool { return strings.ContainsRune(".,;:|/()", r) }) {
			if words := slices.DeleteFunc(names.Words(piece), names.IsFiliation); len(words) > 0 {
				f.units = append(f.units, strings.Join(words, " "))
			}
		}
	}
	if readings := readTokens(tokens); len(readings) > 0 {
		f.contacts = readings[0]
	}
	return f
}

func (f fragments) plans() []plan {
	const mostContacts = 6
	if f.contacts.size() < 2 {
		return nil
	}
	var name, phone, email tiers
	name.add(scoreNameFragment, f.names()...)
	for _, n := range f.contacts.numbers {
		if len(n.digits) >= shortestWhole && len(phone) < mostContacts {
			for _, t := range n.whole() {
				phone.add(scorePhoneFragment, t.lookup)
			}
		}
	}
	email.add(scoreEmailFragment, emails.equal(slices.DeleteFunc(slices.Clone(f.contacts.emails), func(text string) bool { return !isWholeAddress(text) })...)...)

	p := plan{weight: 1, dropped: true, parts: []tiers{slices.Concat(name, email, phone)}}
	if len(p.parts[0]) == 0 {
		return nil
	}
	for _, kind := range []tiers{name, email, phone} {
		var bonus tiers
		for _, t := range kind {
			bonus.add(bonusFragment, t.lookup)
		}
		if len(bonus) > 0 && len(bonus) < len(p.parts[0]) {
			p.bonuses = append(p.bonuses, bonus)
		}
	}
	return []plan{p}
}

// names tries each word as a first name, with the surname before it or after it. A patronymic that follows must not contradict.
func (f fragments) names() (lookups []lookup) {
	if len(f.units) < 3 {
		return nil
	}
	at := func(i int) string {
		if i < 0 || i >= len(f.units) {
			return ""
		}
		return f.units[i]
	}
	for i, first := range f.units {
		after, middle := i+1, restOfPart
		if next := at(after); next != "" && (isInitial(next) || names.IsPatronymic(next)) && guessable(next, 1) && names.Likeliest(next) != "" {
			after, middle = after+1, "("+wordMark+"("+strings.Join(formsOf(next), "|")+").*)?"
		} else if isInitial(first) {
			continue
		}
		for names.IsParticle(at(after)) {
			after++
		}
		var surnames []string
		for _, surname := range []string{at(i - 1), at(after)} {
			if !isInitial(surname) {
				surnames = append(surnames, formsOf(surname)...)
			}
		}
		firsts, rest := formsOf(first), "("+wordMark+restOfPart+")?"
		if isInitial(first) {
			rest = restOfPart
		} else if len(firsts) > 0 {
			firsts = append(firsts, names.Equivalents(firsts[0])...)
		}
		if len(surnames) == 0 || len(firsts) == 0 {
			continue
		}
		particles := "(" + wordMark + "[a-z]{2,3}){0,2}"
		pattern := particles + wordMark + anyOf(surnames) + "(" + wordMark + restOfPart + ")?" + partMark + wordMark + anyOf(firsts) + rest + partMark + middle
		lookups = append(lookups, matchWords(pattern, slices.Concat(surnames, firsts, formsOf(at(i+1)))...)...)
	}
	return lookups
}

// formsOf returns the likeliest skeletons of a unit and of its nominatives, with a space between its words.
func formsOf(unit string) []string {
	const most = 3
	if !guessable(unit, 1) {
		return nil
	}
	var sounds []string
	for word := range strings.FieldsSeq(unit) {
		sounds = append(sounds, names.Likeliest(word))
	}
	if slices.Contains(sounds, "") {
		return nil
	}
	forms := []string{strings.Join(sounds, " ")}
	if len(sounds) == 1 {
		others, nominatives := names.Skeletons(unit)[1:], names.Nominatives(sounds[0])
		forms = slices.Concat(forms, others[:min(len(others), most)], nominatives[:min(len(nominatives), most)])
	}
	return forms
}

func anyOf(forms []string) string {
	return "(" + strings.ReplaceAll(strings.Join(forms, "|"), " ", wordMark+"?") + ")"
}
