package redact

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// passwordFlags are the flags that take a credential and do not say so, by program.
var passwordFlags = map[string][]string{
	"mongo": {"-p"}, "mongosh": {"-p"}, "mongodump": {"-p"}, "mongorestore": {"-p"}, "mongoimport": {"-p"}, "mongoexport": {"-p"},
	"sshpass": {"-p"}, "cqlsh": {"-p"}, "cypher-shell": {"-p"}, "rabbitmqadmin": {"-p"}, "couchbase-cli": {"-p"}, "login": {"-p"}, "7z": {"-p"},
	"sqlcmd": {"-P"}, "bcp": {"-P"}, "isql": {"-P"}, "mosquitto_pub": {"-P"}, "mosquitto_sub": {"-P"}, "ipmitool": {"-P"}, "zip": {"-P"}, "unzip": {"-P"},
	"redis-cli": {"-a"}, "valkey-cli": {"-a"}, "keydb-cli": {"-a"}, "redis-benchmark": {"-a"},
	"ldapsearch": {"-w"}, "ldapadd": {"-w"}, "ldapmodify": {"-w"}, "ldapdelete": {"-w"}, "ldapwhoami": {"-w"},
	"openssl": {"-k", "-K"}, "influx": {"-t"}, "snmpwalk": {"-c", "-A", "-X"}, "snmpget": {"-c", "-A", "-X"},
}

// userFlags may take a user and a password in one argument, as curl's and smbclient's do.
var userFlags = wordSet("-u -U --user --proxy-user --auth --creds --src-creds --dest-creds")

// commandLine is what the words of a line have shown of a command so far.
type commandLine struct {
	program string
	hasUser bool
}

// credential takes the next word of the line, and returns the credential if the word is a flag that has one.
func (c *commandLine) credential(text string, word span) (span, bool) {
	name := word.of(text)
	if name[0] != '-' {
		// A host is often called mysql or mongo too, so the first program counts.
		if c.program == "" || c.program == "login" {
			if passwordFlags[name] != nil || strings.HasPrefix(name, "mysql") || strings.HasPrefix(name, "mariadb") {
				c.program = name
			}
		}
		return span{}, false
	}
	if userFlags[name] {
		c.hasUser = true
		return passwordAfterUser(near(text, word.end), word.end)
	}
	if strings.HasPrefix(name, "-u") && byteAt(text, word.end) == ':' {
		v := valueAt(near(text, word.end), word.end+1)
		return v.span, !all(v.text, isDigit)
	}
	if len(name) < 2 || name[1] == '-' {
		return span{}, false
	}
	flag, flags := name[:2], passwordFlags[c.program]
	isMySQL := c.program != "" && flags == nil
	attached := len(name) > 2 || !oneOf(" ,\n")(byteAt(text, skip(text, word.end, oneOf(`\"'`))))
	l := label{strength: password, link: argument}
	known := slices.Contains(flags, flag)
	// A longer word that begins like a known flag, such as -port, is another flag.
	hasValue := known && (len(name) == 2 || !isName(name[1:]))
	isMySQLPassword := isMySQL && flag == "-p"
	switch {
	case attached && (hasValue || isMySQLPassword):
		v := valueAt(text, word.start+2)
		return v.span, !isPlaceholder(v.text)
	case attached:
		return span{}, false
	case known:
	case (flag == "-p" || flag == "-P") && (c.hasUser || isMySQL):
		// It is as often a port.
		l.strength = ambiguous
	default:
		return span{}, false
	}
	at, ok := nextArgument(near(text, word.end), word.end)
	if !ok || !l.marks(valueAt(near(text, at), at)) {
		return span{}, false
	}
	return valueAt(text, at).span, true
}

// nextArgument returns where the argument after a flag begins, in a shell's line or in a list such as ['-p', 'x'].
func nextArgument(text string, flagEnd int) (at int, ok bool) {
	closed := skip(text, flagEnd, oneOf(`\"'`))
	at = skip(text, closed, oneOf(" ,"))
	if item := skip(text, at, oneOf(" \n")); item > at && strings.HasPrefix(text[item:], "- ") {
		at = item + 2
	}
	v := valueAt(text, at)
	// In "unknown flag '--password' given", the quotes are not those of a list.
	inSentence := closed > flagEnd && !v.quoted
	return at, at > closed && !inSentence && !strings.HasPrefix(v.text, "-")
}

func passwordAfterUser(text string, flagEnd int) (span, bool) {
	at, ok := flagEnd+1, true
	if byteAt(text, flagEnd) != '=' {
		at, ok = nextArgument(text, flagEnd)
	}
	v := valueAt(text, at)
	if ok && byteAt(text, v.end) == ':' {
		// An API key as the user.
		return v.span, !isName(v.text)
	}
	divider := strings.IndexAny(v.text, ":%,")
	if !ok || divider < 0 || isURL(v.text) || strings.HasPrefix(v.text, "system:") {
		return span{}, false
	}
	user, secret := v.text[:divider], v.text[divider+1:]
	isUserAndGroup := all(user, isDigit) || user == secret && user == "root"
	return span{v.start + divider + 1, v.end}, !isUserAndGroup && !isPlaceholder(secret)
}

// phrase is a wording in which only its place marks a credential. The expression's groups are masked, and it is tried only on text with the cue.
type phrase struct {
	cue        string
	expression func() *regexp.Regexp
}

func newPhrase(cue, expression string) phrase {
	const value = `(?:\\?"([^"\\\n]+)|'([^'\n]+)|([^\s"',]+))`
	return phrase{cue, sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(strings.ReplaceAll(expression, "VALUE", value)) })}
}

var wordings = []phrase{
	newPhrase("identified ", `(?i)\bidentified (?:with \w+ )?(?:by|as) (?:password )?VALUE`),
	newPhrase("args beginning", "(?i)command [`'\"](?:auth|hello)[`'\"], with args beginning with: ([^\n]+)"),
	newPhrase("auth", `\bAUTH(?: PLAIN| LOGIN)?[\\"']*,? +(?:["']?[a-z]+["']?,? +)?[\\"']*([^\s"',]*(?:\d|[a-z][A-Z])[^\s"',\\]{3,}|[^\s"',]{5,}\d)`),
	newPhrase("basic ", `\b[Bb]asic ((?:[A-Za-z0-9+/]{4})*[a-z0-9][A-Z][A-Za-z0-9+/]{5,}={0,2}|[A-Z][A-Z0-9][A-Za-z0-9+/]*[a-z][A-Za-z0-9+/]{4,}={0,2}|[A-Za-z0-9+/]{6,}==?)`),
	newPhrase("jdbc:oracle", `jdbc:oracle:\w+:[\w$#]+/(\S+)@`),
	newPhrase("sqlplus", `\bsqlplus (?:-\w+ )*[\w$#]+/([^\s@]+)`),
	newPhrase("pdp ", `\b(?:ex|im)pdp [\w$#]+/([^\s@]+)`),
	newPhrase("machine ", `\bmachine \S+\s+login \S+\s+password (\S+)`),
	newPhrase(":5432:", `\b[\w.*-]+:5432:[\w*-]+:[\w-]+:(\S+)`),
	newPhrase("rabbitmqctl", `\brabbitmqctl (?:add_user|change_password|authenticate_user) \S+ VALUE`),
	newPhrase("htpasswd", `\bhtpasswd (?:-\w+ )*-\w*b\w* (?:\S*[/.]\S* )?\S+ VALUE`),
	newPhrase("mc ", `\bmc (?:alias set|config host add) \S+ \S+ \S+ VALUE`),
	newPhrase("requirepass", `\brequirepass VALUE`),
	newPhrase("--password-stdin", `\becho (?:-n )?VALUE["']? *\| *\w+ (?:registry )?login`),
	newPhrase("chpasswd", `\becho ["']?\w+:([^\s"']+)["']? *\| *chpasswd`),
	newPhrase("invalid ", `(?i)invalid (?:value|argument) "([^"\n]+)" for (?:flag )?"?-[\w-]*(?:password|token|secret|key)\b`),
	newPhrase("set password", `(?i)\bset password for \S+ ?= ?(?:password\()?VALUE`),
	newPhrase("auth", `[aA]uth=?\(['"][^'"\n]+['"], ?VALUE`),
	newPhrase("after host", `invalid port \\?":([^"\\]*[^\d"\\][^"\\]*)\\?" after host`),
	newPhrase("login ", `\b(?:vault|bao) login (?:-\S+ )*([\w.-]{20,}|[a-zA-Z][\w.-]{4,}\d[\w.-]*)`),
	newPhrase("</", `(?i)<[\w:-]+ [^<>]*\b(?:name|key)=\\?["'][\w.-]*(?:password|passwd|secret|token|api.?key)\\?["'][^<>]*>([^<\s][^<]*)</`),
	newPhrase("credential", `(?i)\bcredentials?:? [\w.@-]+:([a-z][^\s/:"',]{3,}\d[^\s/:"',]*)(?:\s|$)`),
	newPhrase("login ", `(?i)\blogin (?:failed |denied )?(?:for|as|with) [\w.@-]+[:/]([a-z][^\s/:"',-]{3,}\d[^\s/:"',]*)(?:\s|$)`),
	newPhrase("valid ", `(?i)["']([^"'\n]+)["'] is (?:not a valid|an invalid) (?:password|passphrase|token|api key)\b`),
	newPhrase(" key", `(?i)\b(?:invalid|bad|wrong|incorrect|revoked|expired) key:? ["']?([0-9a-f]{32,})`),
	newPhrase("code=", `[?&]code=([\w%.~/+=-]{16,})`),
	newPhrase("appid=", `(?i)[?&]appid=(\w{32})`),
	newPhrase("-us", `\b([0-9a-f]{32}-us\d\d?)\b`),
	newPhrase("$", `(\$(?:2[abxy]|apr1|argon2i?d?|[156y])\$[\w$./+=,]{16,})`),
}

func phrases(text string) (found []span) {
	lower := strings.ToLower(text)
	for _, p := range wordings {
		if !strings.Contains(lower, p.cue) {
			continue
		}
		for _, m := range p.expression().FindAllStringSubmatchIndex(text, -1) {
			for group := range slices.Chunk(m[2:], 2) {
				if s := (span{group[0], group[1]}); s.start >= 0 && !sentenceWords[strings.ToLower(s.of(text))] && !isPlaceholder(s.of(text)) {
					found = append(found, s)
				}
			}
		}
	}
	return found
}

var hookCommand = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)lifecycle hook \(\[(\S+ )(.*?)(?:\]\) for Container|$)`)
})

// hookArguments finds the arguments of a hook wherever the kubelet quotes them, since a script may hold a credential in any form.
func hookArguments(text string) (found []span) {
	if !strings.Contains(text, "lifecycle hook ([") {
		return nil
	}
	m := hookCommand().FindStringSubmatch(text)
	if m == nil {
		return nil
	}
	for at := range occurrences(text, m[1]+m[2]) {
		found = append(found, span{at + len(m[1]), at + len(m[1]) + len(m[2])})
	}
	return found
}
