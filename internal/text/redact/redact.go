// Package redact makes text from a cluster safe to show: no credentials, and
// nothing that a terminal would obey. docs/masking.md says what is masked and what stays.
//
// Each detector returns spans of the same text, and all are masked at once, so that none hides what another goes by.
package redact

import (
	"slices"
	"strings"
)

// Mask stands in for a credential.
const Mask = "***"

// span is text[start:end].
type span struct{ start, end int }

func (s span) of(text string) string { return text[s.start:s.end] }

// Text masks credentials and removes control characters.
func Text(text string) string { return (*Values)(nil).Text(text) }

// Text is the function Text, and also masks these values.
func (v *Values) Text(text string) string {
	text = Printable(text)
	found := throughEscapes(text, detect)
	// A credential that one line labels is often repeated by the next without a label.
	repeated := NewValues(distinctive(text, found), nil)
	return mask(text, slices.Concat(found, hookArguments(text), repeated.findWhole(text), v.find(text)))
}

// Credentials returns those credentials in a text that could not be taken for anything else if they stood alone.
func Credentials(text string) []string { return distinctive(text, throughEscapes(text, detect)) }

func distinctive(text string, found []span) (values []string) {
	for _, s := range found {
		if value := s.of(text); len(value) >= Shortest && !isName(value) {
			values = append(values, value)
		}
	}
	return values
}

func detect(text string) []span {
	guessed := slices.Concat(labelled(text), randomStrings(text), nearbyCredentials(text))
	guessed = slices.DeleteFunc(guessed, func(s span) bool { return inARN(text, s) })
	return slices.Concat(guessed, userInfo(text), webhooks(text), phrases(text), privateKeys(text), vendorTokens(text))
}

var isARNByte = alnumOr(":/_-.")

// inARN is true of a part of an AWS resource name, which names a role or a secret and opens nothing.
func inARN(text string, s span) bool {
	before := text[max(0, s.start-lookahead):s.start]
	return strings.HasPrefix(before[skipBack(before, len(before), isARNByte):], "arn:aws")
}

func mask(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b span) int { return a.start - b.start })
	var masked strings.Builder
	done := -1
	for _, s := range spans {
		if s.start == s.end {
			continue
		}
		if s.start > done {
			masked.WriteString(text[max(done, 0):s.start] + Mask)
		}
		done = max(done, s.end)
	}
	return masked.String() + text[max(done, 0):]
}
