package redact

import (
	"iter"
	"slices"
	"strings"
)

// This file tells what people write, such as words, names and paths, from what is generated.

func isLower(c byte) bool  { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool  { return 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return isLower(c) || isUpper(c) }
func isAlnum(c byte) bool  { return isLetter(c) || isDigit(c) }
func isHex(c byte) bool    { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'f' }
func isBlank(c byte) bool  { return c == ' ' }
func isQuote(c byte) bool  { return c == '"' || c == '\'' || c == '`' }

func oneOf(set string) func(byte) bool {
	return func(c byte) bool { return strings.IndexByte(set, c) >= 0 }
}

func alnumOr(set string) func(byte) bool {
	var table [256]bool
	for c := range table {
		table[c] = isAlnum(byte(c)) || oneOf(set)(byte(c))
	}
	return func(c byte) bool { return table[c] }
}

var (
	isNameByte   = alnumOr("_.-")
	isBase64Byte = alnumOr("+/_-")
)

// byteAt is zero outside the text.
func byteAt(text string, i int) byte {
	if i < 0 || i >= len(text) {
		return 0
	}
	return text[i]
}

// skip returns the first position from at on whose byte is not in the class.
func skip(text string, at int, class func(byte) bool) int {
	for at < len(text) && class(text[at]) {
		at++
	}
	return at
}

// skipBack returns where the bytes of the class that end before at begin.
func skipBack(text string, at int, class func(byte) bool) int {
	for at > 0 && class(text[at-1]) {
		at--
	}
	return at
}

func all(text string, class func(byte) bool) bool { return skip(text, 0, class) == len(text) }

func has(text string, class func(byte) bool) bool {
	return !all(text, func(c byte) bool { return !class(c) })
}

// runs yields each longest stretch of bytes of a class.
func runs(text string, class func(byte) bool) iter.Seq[span] {
	return func(yield func(span) bool) {
		for at := 0; at < len(text); at++ {
			if end := skip(text, at, class); end > at {
				if !yield(span{at, end}) {
					return
				}
				at = end
			}
		}
	}
}

// humps yields the words and numbers of an identifier in any case style: "AWSAccessKey_2" has AWS, Access, Key and 2.
func humps(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for at := 0; at < len(text); {
			end := skip(text, at, isUpper)
			switch {
			case isDigit(text[at]):
				end = skip(text, at, isDigit)
			case !isLetter(text[at]):
				at++
				continue
			case end-at <= 1:
				end = skip(text, end, isLower)
			case isLower(byteAt(text, end)):
				end--
			}
			if !yield(text[at:end]) {
				return
			}
			at = end
		}
	}
}

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

func endsWithAny(text string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(text, suffix) })
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// isWord is true of what may be one word of a sentence.
func isWord(text string) bool {
	if text == "" || !isLetter(text[0]) || !all(text[1:], isLower) && !all(text, isUpper) {
		return false
	}
	return len(text) <= 12 || len(text) <= 20 && endsWithAny(text, "tion", "tions", "ed", "ing", "ly", "ment", "able", "accounts")
}

// isCamelCase is true of an identifier of several words, such as AccessDeniedException.
func isCamelCase(text string) bool {
	count, acronyms := 0, 0
	for hump := range humps(text) {
		if count++; all(hump, isUpper) || len(hump) < 2 {
			acronyms++
		} else if !isWord(hump) {
			return false
		}
	}
	return all(text, isLetter) && count > 1 && acronyms <= 1 && len(text) >= 3*count
}

var isNameOrAddressByte = alnumOr("_.-/:@,")

// isName is true of a word, a short number, or such joined as in the name of an object, a variable, a host or a file.
func isName(text string) bool {
	if !all(text, isNameOrAddressByte) || strings.Contains(text, "@") && !strings.Contains(text, ".") {
		return false
	}
	if all(text, isAlnum) {
		return len(text) < Shortest || isWord(text) || isCamelCase(text)
	}
	for part := range runs(text, isAlnum) {
		if !isPartOfName(part.of(text)) {
			return false
		}
	}
	return true
}

// isGenerated is true of the characters from which Kubernetes makes suffixes and pod-template hashes.
var isGenerated = oneOf("bcdfghjklmnpqrstvwxz2456789")

func isPartOfName(part string) bool {
	letters := part[:skipBack(part, len(part), isDigit)]
	switch {
	case len(part) <= 5:
		return !has(part, isDigit) || !has(part, isUpper) || !has(part, isLower) || isWord(letters)
	case len(part) <= 10 && (letters == "" || all(part, isGenerated)):
		return true
	}
	isJoinedWords := len(letters) <= 24 && all(letters, isLower)
	return len(part)-len(letters) <= 3 && (isWord(letters) || isCamelCase(letters) || isJoinedWords)
}

// isLowerCaseName is true of whatever could be the name of an object or a host, with its namespace or port.
func isLowerCaseName(text string) bool {
	looksGenerated := len(text) >= 20 && all(text, isAlnum)
	return all(text, isNameOrAddressByte) && !has(text, isUpper) && len(text) <= 253 && !looksGenerated
}

// isPath is true of a file's path. Base64 may begin with a slash too, but hardly with a word after it.
func isPath(text string) bool {
	rest, found := strings.CutPrefix(strings.TrimLeft(text, ".~"), "/")
	first, _, _ := strings.Cut(rest, "/")
	return found && len(first) >= 2 && isName(first) && !has(first[1:], isUpper) && !strings.Contains(rest, "+")
}

func isURL(text string) bool {
	scheme := skip(text, 0, isSchemeByte)
	return scheme > 0 && strings.HasPrefix(text[scheme:], "//")
}

var isSchemeByte = alnumOr("+:")

// occurrences yields where a part stands in a text.
func occurrences(text, part string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for from := 0; ; from += len(part) {
			i := strings.Index(text[from:], part)
			if from += i; i < 0 || !yield(from) {
				return
			}
		}
	}
}
