package redact

import (
	"regexp"
	"strings"
	"sync"
)

func isURLByte(c byte) bool { return c > ' ' && c != '"' && c != '`' }

// userInfo finds the password in user:password@host, with or without a scheme, and a token that stands in the user's place.
func userInfo(text string) (found []span) {
	if !strings.Contains(text, "@") {
		return nil
	}
	for word := range runs(text, isURLByte) {
		// One word may list several URLs.
		start, hasScheme := word.start, false
		for next := range occurrences(word.of(text), "://") {
			found = append(found, userInfoIn(text, span{start, word.start + next}, hasScheme)...)
			start, hasScheme = word.start+next+len("://"), true
		}
		found = append(found, userInfoIn(text, span{start, word.end}, hasScheme)...)
	}
	return found
}

// principals come before a colon and an e-mail address.
var principals = wordSet("mailto user serviceaccount group sip email from to principal oidc")

func userInfoIn(text string, address span, hasScheme bool) (found []span) {
	rest := address.of(text)
	at := hostSign(rest)
	if at < 0 {
		return nil
	}
	info, host := rest[:at], rest[at+1:]
	user, secret, hasPassword := strings.Cut(info, ":")
	if hasScheme {
		if strings.ContainsAny(user, "/?") || startsWithPort(secret) {
			return nil
		}
		if !isName(user) && (secret == "" || len(user) >= 20) && !strings.Contains(user, "%40") {
			found = append(found, span{address.start, address.start + len(user)})
		}
	} else {
		name := user[skipBack(user, len(user), isNameByte):]
		hasPort := strings.Contains(strings.TrimRight(host, ":"), ":") || strings.Contains(host, "(")
		isIdentity := isName(secret) && !hasPort && (principals[strings.ToLower(name)] || strings.ContainsAny(secret, ":/"))
		isUserName := isLetter(byteAt(name, 0)) && name != "jdbc" && name != "arn"
		if isIdentity || !isUserName || isPath(secret) || isPath(user) {
			return nil
		}
	}
	if hasPassword && !isPlaceholder(secret) {
		found = append(found, span{address.start + len(user) + 1, address.start + at})
	}
	return found
}

// hostSign returns the position of the @ before the host, or -1. A password may have one too, and so may a query or an image's digest.
func hostSign(address string) int {
	at := -1
	for next := range occurrences(address, "@") {
		after := address[next+1:]
		if strings.HasPrefix(after, "sha256:") || at >= 0 && leavesHost(address[at:next]) {
			break
		}
		if isAlnum(byteAt(after, 0)) || oneOf("[/(")(byteAt(after, 0)) {
			at = next
		} else if at >= 0 {
			break
		}
	}
	return at
}

func leavesHost(text string) bool {
	return strings.Contains(text, "=") || strings.Contains(text, "/") && strings.ContainsAny(text, ".:")
}

func startsWithPort(text string) bool {
	digits := skip(text, 0, isDigit)
	return digits > 0 && digits <= 5 && oneOf("/?,;")(byteAt(text, digits))
}

// webhookURL has as its group the part of an incoming webhook's URL that lets anyone post to it.
var webhookURL = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(?:\bhooks?\.[\w.-]+/(?:(?:services|workflows|triggers|hooks/catch)/)?|/(?:web)?hooks?(?:b2)?/|api\.telegram\.org/bot|hc-ping\.com/|/integration/)([\w/@:%+=~-]{12,})`)
})

func webhooks(text string) (found []span) {
	if !containsAny(text, "hook", "telegram", "hc-ping", "/integration/") {
		return nil
	}
	for word := range runs(text, isURLByte) {
		address := word.of(text)
		if isPath(strings.TrimLeft(address, "'(")) && !strings.Contains(address, "/api/") || !strings.Contains(address, "/") {
			continue
		}
		m := webhookURL().FindStringSubmatchIndex(address)
		if m == nil {
			continue
		}
		path := strings.TrimRight(address[m[2]:m[3]], ":")
		if !strings.Contains(path, "@sha256") && (!isName(path) || strings.Contains(address, "hooks.slack.com/")) {
			found = append(found, span{word.start + m[2], word.start + m[2] + len(path)})
		}
	}
	return found
}
