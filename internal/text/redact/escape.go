package redact

import (
	"html"
	"strconv"
	"strings"
)

// throughEscapes runs a detector on a text, and on what it says once its escapes are undone: a URL in a URL, JSON in JSON.
func throughEscapes(text string, find func(string) []span) []span {
	const deepest = 2
	return findUnescaped(text, find, deepest)
}

func findUnescaped(text string, find func(string) []span, depth int) []span {
	found := find(text)
	if depth == 0 || !strings.ContainsAny(text, `%\&`) {
		return found
	}
	if plain, origins := unescape(text); len(plain) < len(text) {
		for _, s := range findUnescaped(plain, find, depth-1) {
			found = append(found, span{origins[s.start], origins[s.end]})
		}
	}
	return found
}

// unescape also returns where each byte of the result, and its end, stands in the text.
func unescape(text string) (plain string, origins []int) {
	var result strings.Builder
	origins = make([]int, 0, len(text)+1)
	for at := 0; at < len(text); {
		meaning, length := escapeAt(text[at:])
		result.WriteString(meaning)
		for range len(meaning) {
			origins = append(origins, at)
		}
		at += length
	}
	return result.String(), append(origins, len(text))
}

// escapeAt reads one escape of a URL, a quoted string or HTML, or else one byte.
func escapeAt(text string) (meaning string, length int) {
	switch text[0] {
	case '%':
		if isHex(byteAt(text, 1)) && isHex(byteAt(text, 2)) {
			c, _ := strconv.ParseUint(text[1:3], 16, 8)
			return string([]byte{byte(c)}), 3
		}
	case '\\':
		if oneOf(`/'"`)(byteAt(text, 1)) {
			return text[1:2], 2
		}
		if r, _, rest, err := strconv.UnquoteChar(text, 0); err == nil {
			return strings.ReplaceAll(string(r), "\t", " "), len(text) - len(rest)
		}
	case '&':
		const longestEntity = len("&#x0022;")
		if end := strings.IndexByte(text[:min(len(text), longestEntity)], ';'); end > 0 {
			if meaning := html.UnescapeString(text[:end+1]); len(meaning) == 1 {
				return meaning, end + 1
			}
		}
	}
	return text[:1], 1
}
