package redact

import "strings"

// strength is how surely a label marks its value as a credential.
type strength int

const (
	unmarked strength = iota
	// ambiguous labels, such as "key", have a credential only if the value is no name.
	ambiguous
	// secretObject is "secret" where it may as well be followed by a Secret's name.
	secretObject
	// token labels have generated values, which are never a word of a sentence.
	token
	// password labels may have any value.
	password
)

var (
	// stems is a quick test that passes every name which strengthOfWord marks.
	stems = []string{"pass", "pw", "psw", "secret", "token", "key", "auth", "cred", "sig", "cookie", "sess", "salt", "pepper", "psk", "jwt", "pat", "pin", "otp", "hmac", "licen", "bearer", "sas", "mnemonic"}

	ambiguousWords = wordSet("auth sig signature session sessionid jsessionid phpsessid salt pepper pat pin otp totp hmac license licence sas keys tokens passwords")
	// aboutWords follow a credential's word in the name of something else, as in TOKEN_URL or secretKeyRef.
	aboutWords = wordSet(`name names namespace file filename path dir directory location ref url uri endpoint host hostname server addr address port service svc
		type kind method mode provider issuer audience scope ttl expiry expiration expires timeout lifetime length size count limit
		enabled required policy version algorithm header prefix user username arn store manager class format mount volume`)
	// plainKeys are keys that open nothing, and secretObjects are Secrets that are referred to by name.
	plainKeys     = wordSet("topology routing cache partition primary foreign sort label annotation public pub host object idempotency taint match config map row unique duplicate lock queue missing")
	secretObjects = wordSet("pull existing tls cert ca k kubernetes kube external sealed")
	// keyKinds make a credential of "key" or "secret" in a sentence.
	keyKinds = wordSet("api access private license licence encryption signing master account subscription client jwt shared")
)

func strengthOfWord(word, before string) strength {
	switch {
	case endsWithAny(word, "password", "passwd", "passwort", "passphrase", "passcode", "pwd", "masterauth", "mnemonic"), word == "pw", word == "psw", word == "bindpw", word == "rootpw":
		return password
	case strings.HasSuffix(word, "pass") && !endsWithAny(word, "bypass", "compass", "surpass") && before != "proxy":
		return password
	case word == "secrets", word == "secret" && (before == "" || secretObjects[before]):
		return secretObject
	case strings.HasSuffix(word, "secret"):
		return password
	case word == "key" && (before == "" || plainKeys[before]):
		return ambiguous
	case word == "credentials", word == "credential", word == "creds":
		return secretObject
	case word == "key", endsWithAny(word, "token", "apikey", "accesskey", "secretkey", "privatekey", "accountkey", "authkey", "appkey", "masterkey", "licensekey", "authorization", "cookie", "psk", "jwt", "bearer"):
		return token
	case ambiguousWords[word]:
		return ambiguous
	}
	return unmarked
}

// strengthOf rates the name of a variable, key, flag, header or element, in any case style.
func strengthOf(name string) strength {
	const longestName = 128
	if len(name) > longestName || !containsAny(strings.ToLower(name), stems...) {
		return unmarked
	}
	result, before := unmarked, ""
	for hump := range humps(name) {
		if isDigit(hump[0]) {
			continue
		}
		word := strings.ToLower(hump)
		if before == "pass" && (word == "word" || word == "phrase") {
			continue
		}
		switch own := strengthOfWord(word, before); {
		case own != unmarked && (result != password || word != "key"):
			result = own
		case word == "id" && before == "secret":
			// Vault's is a UUID that logs in, and that of AWS a name.
			result = secretObject
		case aboutWords[word], word == "id" && before != "session":
			result = unmarked
		case result > ambiguous && own == unmarked && isLowerCaseName(name) && !strings.Contains(name, "_"):
			// Such as the Service password-reset, but not DB_PASSWORD_OLD.
			result = ambiguous
		}
		before = word
	}
	return result
}

// SecretName is true of a variable or key whose name says that it may hold a credential, and not merely where one is.
func SecretName(name string) bool { return strengthOf(name) != unmarked }

// IsCredential is true if a variable or key of that name, with that value, holds a credential.
func IsCredential(name, value string) bool {
	return label{name: name, strength: strengthOf(name), link: assigned}.marks(candidate{text: value, quoted: true})
}

var (
	hostOrUserWords = wordSet("host hostname hosts server servers addr address addresses port user username login database db dbname")
	otherNameWords  = wordSet("endpoint endpoints service svc domain broker brokers schema namespace name bucket queue topic cluster url uri upstream backend target primary replica leader peer peers node nodes")
)

// NamesHostOrUser is true of a variable or key that holds the name of a host, a user or a database.
func NamesHostOrUser(name, value string) bool {
	if SecretName(name) || !isLowerCaseName(value) || len(Marked(value)) > 0 {
		return false
	}
	last := lastWord(name)
	return hostOrUserWords[last] || endsWithAny(last, "host", "user", "database") || isBareAddress(value)
}

// isBareAddress is true of a Service's DNS name, and of a URL that has nothing but a host and a port.
func isBareAddress(value string) bool {
	_, host, hasScheme := strings.Cut(strings.TrimSuffix(value, "/"), "://")
	if !hasScheme {
		host = value
	}
	return isName(host) && !has(host, oneOf("/@")) && (hasScheme || strings.Contains(host, ".svc"))
}

// NamesSomething also is true of one that holds the name of a Service, a Secret, a queue or the like.
func NamesSomething(name, value string) bool {
	strength := strengthOf(name)
	isNameKey := strength == secretObject || (strength == unmarked && otherNameWords[lastWord(name)])
	return NamesHostOrUser(name, value) || (isNameKey && isLowerCaseName(value))
}

// isPlain is true of a value that reads as words, a name, an address, a path or a quantity.
func isPlain(value string) bool {
	if IsAddress(value) {
		return true
	}
	for word := range strings.FieldsSeq(value) {
		if !isName(word) {
			return false
		}
	}
	return true
}

// IsAddress is true of a URL, a path, an IP address, a domain name, or a host with its port. A credential within it is for Marked to find.
func IsAddress(value string) bool {
	port := skipBack(value, len(value), isDigit)
	hasPort := port < len(value) && byteAt(value, port-1) == ':'
	isDomain := strings.Contains(value, ".") && isName(value)
	return isURL(value) || isPath(value) || (hasPort || isDomain) && isLowerCaseName(value)
}
