package redact

import (
	"slices"
	"strings"
)

const (
	// leastMixed is how many random characters in both cases make a credential, and leastOneCase how many in one case.
	// The latter is more than a ULID has.
	leastMixed   = 18
	leastOneCase = 28
)

// identifierWords end the label of something that is random and no secret.
var identifierWords = wordSet("id ids uid uuid guid requestid traceid request req trace span correlation digest checksum sha hash h md etag fingerprint version revision commit nonce serial kid handle ray")

// randomStrings finds generated strings that nothing labels. Hexadecimal ones are left, since those are digests, UIDs and IDs.
func randomStrings(text string) (found []span) {
	if len(text) < leastMixed {
		return nil
	}
	for word := range runs(text, isTokenByte) {
		if word.end-word.start < leastMixed {
			continue
		}
		for field := range runs(word.of(text), func(c byte) bool { return c != '=' }) {
			field = span{word.start + field.start, word.start + field.end}
			if random, ok := randomPart(text, field); ok && !isIdentifier(text, field) {
				if random.end == field.end && all(text[field.end:word.end], oneOf("=.")) {
					random.end = skip(text, field.end, oneOf("="))
				}
				found = append(found, random)
			}
		}
	}
	return found
}

// randomPart returns the field without the words that lead up to its random part, such as a URL's host and path.
func randomPart(text string, field span) (span, bool) {
	word := strings.TrimRight(field.of(text), ".")
	if isRandomInOneCase(word) {
		return span{field.start, field.start + len(word)}, true
	}
	start, random := 0, 0
	for part := range runs(word, isAlnum) {
		switch piece := part.of(word); {
		case has(piece, isUpper) && has(piece, isLower) && isRandom(piece):
			random += len(piece)
		case len(piece) >= 2*leastOneCase && isRandomInOneCase(piece):
			random += len(piece)
		case random == 0 && len(piece) >= 2 && all(piece, isLower) && oneOf("/.")(byteAt(word, part.end)):
			start = part.end + 1
		}
	}
	return span{field.start + start, field.start + len(word)}, random >= leastMixed
}

func isRandomInOneCase(word string) bool {
	hasBothCases := has(word, isUpper) && has(word, isLower)
	if len(word) < leastOneCase || !all(word, isAlnum) || all(word, isHex) || hasBothCases {
		return false
	}
	const leastHumps = 5
	return len(slices.Collect(humps(word))) >= leastHumps
}

// isRandom is true if the kind of character changes often, and words make up little of it.
func isRandom(piece string) bool {
	count, inWords := 0, 0
	for hump := range humps(piece) {
		if count++; len(hump) >= 4 && isLower(hump[1]) && isPronounceable(hump) {
			inWords += len(hump)
		}
	}
	isShortIdentifier := len(piece) < 12 && isCamelCase(piece)
	return 4*count > len(piece) && 2*inWords < len(piece) && !isShortIdentifier
}

func isPronounceable(word string) bool {
	vowels := 0
	for i := range len(word) {
		if oneOf("aeiouy")(word[i] | 0x20) {
			vowels++
		}
	}
	return 4*vowels >= len(word)
}

// isIdentifier is true of a file's path, a compiler's symbol, and what is labelled or prefixed as an ID or a checksum.
func isIdentifier(text string, field span) bool {
	word := field.of(text)
	isURLPath := isDigit(byteAt(text, field.start-1))
	if isPath(word) && !isURLPath || strings.HasPrefix(word, "_Z") {
		return true
	}
	name := labelBefore(text, field.start)
	prefix := word[:skip(word, 0, isAlnum)]
	isLabelled := identifierWords[lastWord(name)] && !SecretName(name)
	isPrefixed := prefix != word && isName(strings.TrimRight(prefix, "0123456789")) && identifierWords[lastWord(prefix)]
	return isLabelled || isPrefixed
}

// labelBefore returns the name that comes before a value.
func labelBefore(text string, at int) string {
	before := strings.TrimSuffix(text[max(0, at-lookahead):at], "Some(")
	before = before[:skipBack(before, len(before), oneOf(` :="'\[(`))]
	return before[skipBack(before, len(before), isNameByte):]
}

// lastWord is in lower case, and passes over numbers.
func lastWord(name string) (last string) {
	for hump := range humps(name) {
		if isLetter(hump[0]) {
			last = hump
		}
	}
	return strings.ToLower(last)
}
