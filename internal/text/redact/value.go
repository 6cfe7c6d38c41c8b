package redact

import "strings"

// candidate is what stands where a label's value would.
type candidate struct {
	span
	text   string
	quoted bool
	// continued is true if a sentence goes on after it.
	continued bool
	// namesNext is true if a path or a quoted name follows it, as in "open /etc/x".
	namesNext bool
	// notFound is true if "not found" follows it.
	notFound bool
}

// lookahead bounds what is read to decide about one value, which keeps the time linear in the text.
const lookahead = 256

func near(text string, at int) string { return text[:min(len(text), at+lookahead)] }

// valueOpeners wrap a value in the output of some language.
var valueOpeners = []string{"Some(", "Optional[", "SecretStr(", "[]string{", "<![CDATA[", "<<", "[", "("}

// valueAt reads the value that begins at a position: what quotes enclose, or else up to a blank or the next field.
func valueAt(text string, at int) candidate {
	for _, opener := range valueOpeners {
		if strings.HasPrefix(text[at:], opener) {
			at += len(opener)
			break
		}
	}
	if oneOf("buN")(byteAt(text, at)) && byteAt(text, at+1) == '\'' {
		at++
	}
	if open := skip(text, at, oneOf(`\`)); isQuote(byteAt(text, open)) {
		s := span{open + 1, closingQuote(text, open+1, text[at:open+1])}
		return candidate{span: s, text: s.of(text), quoted: true}
	}
	end := at
	for end < len(text) && !endsValue(text, end) {
		end++
	}
	s := span{at, max(at, skipBack(text, end, oneOf(`.,;:)]}>\`)))}
	continued := byteAt(text, s.end) == ':' || byteAt(text, s.end) == ' ' && s.end+1 < len(text)
	namesNext := byteAt(text, s.end) == ' ' && oneOf(`"\/.`)(byteAt(text, s.end+1))
	return candidate{span: s, text: s.of(text), continued: continued, namesNext: namesNext, notFound: strings.HasPrefix(text[s.end:], " not found")}
}

// closingQuote finds the quote that is escaped as the opening one is, or else the end of the line.
func closingQuote(text string, from int, quote string) int {
	for at := from; at < len(text); at++ {
		switch {
		case text[at] == '\n':
			return at
		case !strings.HasPrefix(text[at:], quote) || at > from && text[at-1] == '\\':
		case at > from && byteAt(text, at+1) == quote[0] && isAlnum(byteAt(text, at+2)):
			// SQL doubles a quote within a string.
			at++
		default:
			return at
		}
	}
	return len(text)
}

// endsValue takes punctuation for a part of a password unless another field follows it.
func endsValue(text string, at int) bool {
	switch c, next := text[at], byteAt(text, at+1); {
	case c == ' ', c == '\n':
		return true
	case c == '\\':
		return next == 'n' || next == 'r' || isQuote(next)
	case c == '<':
		return next == '/'
	case isQuote(c):
		return !isAlnum(next)
	case c == '&', c == ';', c == ',':
		return isQuote(next) || fieldFollows(text, at)
	}
	return false
}

// fieldFollows is true if a name and its "=" or ":" come after the separator, or after a semicolon the "User " of "User Id=".
func fieldFollows(text string, separator int) bool {
	name := text[separator+1 : skip(near(text, separator), separator+1, isNameByte)]
	after := byteAt(text, separator+1+len(name))
	if after == ' ' {
		return text[separator] == ';' && isWord(name)
	}
	return name != "" && oneOf("=:")(after)
}

// standsForSomethingElse is true of a placeholder, a path, a URL, or a line of source.
func (v candidate) standsForSomethingElse() bool {
	return isPlaceholder(v.text) || isPath(v.text) || isURL(v.text) || v.isCode()
}

// isObject is true of a struct or a map as Go or JSON prints it.
func (v candidate) isObject() bool {
	afterType := skip(v.text, 1, isNameByte)
	isPointer := byteAt(v.text, 0) == '&' && byteAt(v.text, afterType) == '{'
	return strings.HasPrefix(v.text, "map[") || (!v.quoted && (isPointer || byteAt(v.text, 0) == '{'))
}

// isVariableName is true of STRIPE_API_KEY, which names a credential and is none.
func (v candidate) isVariableName() bool {
	return strings.Contains(v.text, "_") && !has(v.text, isLower) && isName(v.text) && SecretName(v.text)
}

// isCode is true of a call or a lookup, as a stack trace quotes from the source: password = os.environ["X"].
func (v candidate) isCode() bool {
	name := v.text[:skip(v.text, 0, isNameByte)]
	return !v.quoted && oneOf("([")(byteAt(v.text, len(name))) && isName(name) && !has(name, isDigit) && !has(v.text, oneOf("0123456789!@#$%"))
}

var placeholders = wordSet("null nil none true false yes no undefined empty unset redacted hidden masked filtered required optional string")

// isPlaceholder is true of what is shown in a value's place, or refers to a variable.
func isPlaceholder(value string) bool {
	bare := strings.Trim(value, "<>[]()*.…")
	switch {
	case !has(value, func(c byte) bool { return isAlnum(c) || c >= 0x80 }), bare == "", placeholders[strings.ToLower(bare)]:
		return true
	case value[0] == '$':
		name := strings.Trim(value, "${}()")
		return isName(name) && (!has(name, isLower) || oneOf("{(")(byteAt(value, 1)))
	case value[0] == '<':
		return isWord(bare)
	}
	return strings.HasPrefix(value, "{{")
}

// sentenceWords begin the error that is wrapped after a label, or go on with a sentence about a flag.
var sentenceWords = wordSet(`a an the is are was were has have had must should may can cannot can't could couldn't does doesn't did will not no and or but for to of in on at
	with without from if when it this that flag option argument parameter value field variable key secrets file read dial lookup rpc
	unexpected invalid illegal missing failed failure error err unable unbound unknown context connection permission access denied forbidden unauthorized expired incorrect wrong bad
	too timeout timed requires needs provided specified set given found mismatch authentication operation request response status i/o x509 oauth2 tls http eof exit please`)

// operationWords do so only before what they act on. Alone, "secret" is a common password.
var operationWords = wordSet("open stat get post put secret configmap")

func (v candidate) isSentenceWord() bool {
	word := strings.ToLower(v.text)
	return !v.quoted && (sentenceWords[word] || v.namesNext && operationWords[word])
}
