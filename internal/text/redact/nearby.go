package redact

import (
	"regexp"
	"strings"
	"sync"
)

var (
	// loginCues are what a line says when it is about logging in, beside the labels of credentials.
	loginCues = []string{"auth", "login", "log in", "connect(", "construct(", "setuser"}
	// technicalTerm matches the parts of identifiers that have digits.
	technicalTerm = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)oauth2|ec2|s3[a-z]?|x509|k8s|log4|slf4|neo4|http[123]|ipv[46]|utf-?8|sha\d+|md5|base64|pkcs\d+|(?:int|float|win|arm|amd)(?:32|64)|route53|tlsv?1|v\d(?:alpha\d|beta\d)?`)
	})
	isPasswordByte = alnumOr("_.-!@#$%^*+?~")
)

// nearbyCredentials finds what looks like a password on a line that speaks of credentials, however the two are joined,
// and a hexadecimal key just after a credential's label.
func nearbyCredentials(text string) (found []span) {
	for line := range runs(text, func(c byte) bool { return c != '\n' }) {
		lower := strings.ToLower(line.of(text))
		if !containsAny(lower, stems...) && !containsAny(lower, loginCues...) {
			continue
		}
		var suspects []span
		isAboutCredentials, sinceLabel := containsAny(lower, loginCues...), nearWords
		for word := range runs(line.of(text), isPasswordByte) {
			word = span{line.start + word.start, line.start + skipBack(line.of(text), word.end, oneOf(".!?"))}
			if word.end <= word.start {
				continue
			}
			switch sinceLabel++; {
			case looksLikePassword(word.of(text)) && byteAt(text, word.end) != '(' && !isNamed(text, word):
				suspects = append(suspects, word)
			case sinceLabel <= nearWords && looksLikeKey(word.of(text)) && !isNamed(text, word):
				found = append(found, word)
			case strengthOf(word.of(text)) >= secretObject:
				isAboutCredentials = true
				if strengthOf(word.of(text)) > secretObject && byteAt(text, word.start-1) != '/' {
					sinceLabel = 0
				}
			}
		}
		if isAboutCredentials {
			found = append(found, suspects...)
		}
	}
	return found
}

// nearWords is how many words after a label a hexadecimal key may stand.
const nearWords = 3

// looksLikePassword is true of a word with both cases and a digit that is no identifier of a program.
func looksLikePassword(word string) bool {
	if len(word) < fragment || !has(word, isDigit) || !has(word, isUpper) || !has(word, isLower) {
		return false
	}
	if plain, _ := unescape(word); plain != word {
		// It is met again without its escapes.
		return false
	}
	if strings.Contains(word, ".") || strings.Contains(word, Mask) || endsWithAny(word, "Exception", "Error") || isName(word) {
		return false
	}
	return has(technicalTerm().ReplaceAllString(word, ""), isDigit)
}

func looksLikeKey(word string) bool {
	const leastHex = 32
	return len(word) >= leastHex && all(word, func(c byte) bool { return isHex(c) || c == '-' })
}

// isNamed is true of a part of a path, and of what is labelled as an ID, a user, a host or the like.
func isNamed(text string, word span) bool {
	before := lastWord(labelBefore(text, word.start))
	inPath := byteAt(text, word.end) == '/' || byteAt(text, word.start-1) == '/' && strings.Count(text[max(0, word.start-lookahead):word.start], "/") > 1
	return inPath || isIdentifier(text, word) || hostOrUserWords[before] || otherNameWords[before] || namedWords[before]
}

var namedWords = wordSet("role as pod container sandbox volume node image table column class type")
