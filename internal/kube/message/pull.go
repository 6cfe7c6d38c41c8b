package message

import (
	"strings"

	"github.com/whystuck/whystuck/internal/api/cause"
)

// Signs of a failed pull.
const (
	// NoReason is a message that says only that the pull failed.
	NoReason Sign = "no reason"
	// HiddenOrAbsent is a registry that answers alike for a private repository and for none.
	HiddenOrAbsent Sign = "private or absent"
	// OnTheNode is a failure that is the node's doing, not the registry's.
	OnTheNode Sign = "on the node"
)

var pullSubjects = newTable(
	row{pattern: `(?:sandbox image|pull(?:ing)? image|pull and unpack image|inspect image|default image tag|Container image|` +
		`PullImage) "(?P<image>[^"]+)"`},
	row{pattern: ` image="(?P<image>[^"]+)"`},
	row{pattern: `initializing source docker://(?P<image>\S+): `},
)

// pulls has the most telling reasons first, since runtimes wrap them in vaguer ones.
var pulls = newTable(
	row{pattern: `^(?:Error: )?(?:ErrImagePull|ImagePullBackOff|Back-off pulling image\s*|ImageInspectError|)$|` +
		`with ImagePullBackOff: "?Back-off pulling image\s*"*(?: pod=.*)?$`,
		cause: cause.ImagePullFailed, sign: NoReason},
	row{pattern: `no match for platform|no matching manifest for|no image found in (?:manifest list|image index) for arch|` +
		`image operating system .* cannot be used|does not match the specified platform`,
		cause:  cause.PlatformMismatch,
		means:  "it has no build for the node's platform",
		remedy: "publish the image for that platform too, or select nodes whose platform the image supports"},
	row{pattern: `pull QPS exceeded`,
		cause: cause.ImagePullRateLimited, sign: OnTheNode,
		means:  "the kubelet's own limit on pulls (registryPullQPS) refused it",
		remedy: "start fewer pods at once, or raise registryPullQPS and registryBurst in the kubelet's configuration"},
	row{pattern: `toomanyrequests|\b429 Too Many|too many requests|pull rate limit|rate exceeded|status(?: code)?:? 429|quota exceeded for`,
		cause:  cause.ImagePullRateLimited,
		means:  "the registry limits the rate of pulls",
		remedy: "pull with credentials, or through a mirror or pull-through cache"},
	row{pattern: `invalid reference format|couldn't parse image (?:name|reference)|InvalidImageName|repository name must be`,
		cause:  cause.ImageNotFound,
		means:  "that is not a valid image name",
		remedy: "correct the image name; look for uppercase letters, spaces or a template value that was left empty"},
	row{pattern: `not present with pull policy of Never|ErrImageNeverPull`,
		cause: cause.ImageNotFound, sign: OnTheNode,
		means:  "it is not on the node and imagePullPolicy is Never",
		remedy: "load the image onto the node, or set imagePullPolicy: IfNotPresent"},
	row{pattern: `no space left on device|disk quota exceeded`,
		cause: cause.ImagePullFailed, sign: OnTheNode,
		means:  "the node's disk is full",
		remedy: "free space on the node's image filesystem, or make it larger"},
	row{pattern: `short-name .*(?:did not resolve|resolution enforced)|short name mode is enforcing`,
		cause:  cause.ImageNotFound,
		means:  "the runtime does not accept an image name without a registry",
		remedy: "write the image's full name, with its registry"},
	row{pattern: `schema ?1|manifest\.v1\+prettyjws|Docker Image Format v1|media type +is no longer supported`,
		cause:  cause.ImagePullFailed,
		means:  "the image is in a format that the runtime no longer reads",
		remedy: "rebuild and push the image with current tools"},
	row{pattern: `failed size validation|unexpected commit (?:digest|size)|filesystem layer verification failed|digest did not match|` +
		`short read`,
		cause:  cause.ImagePullFailed,
		means:  "a layer was corrupt or incomplete when it arrived",
		remedy: "check any proxy or mirror between the node and the registry, and push the image again"},
	row{pattern: `failed to extract layer|failed to register layer|content digest \S+ not found`,
		cause: cause.ImagePullFailed, sign: OnTheNode,
		means:  "the runtime could not unpack a layer",
		remedy: "remove the image from the node's runtime so that it is pulled again, and check the node's disk"},
	row{pattern: `signature (?:validation failed|was required)|Source image rejected`,
		cause:  cause.ImagePullFailed,
		means:  "the node's signature policy rejects it",
		remedy: "sign the image, or ask the nodes' admins whether their policy is meant to refuse it"},
	row{pattern: `manifest unknown|name unknown|manifest for .*not found|code = NotFound|(?:tag|repository|artifact|image) .*not found|` +
		`: not found\b|\b404 Not Found|name_unknown|was deleted or has expired`,
		cause:  cause.ImageNotFound,
		means:  "the registry has no such repository or tag",
		remedy: "correct the name or the tag, or push the image"},
	row{pattern: `no basic auth credentials`, cause: cause.ImagePullDenied, means: "the registry requires credentials, and none were sent"},
	row{pattern: `repository does not exist or may require|requested access to the resource is denied|insufficient_scope`,
		cause: cause.ImagePullDenied, sign: HiddenOrAbsent,
		means: "the registry denies access, so the repository is private or does not exist"},
	row{pattern: `unauthorized|authentication required|authorization failed|\b403 Forbidden|\bdenied: |access denied|not authorized|` +
		`invalid username/password|incorrect username or password|token has expired|status(?: code)?:? 40[13]|` +
		`failed to fetch (?:anonymous|oauth) token: unexpected status.*: 40[013]`,
		cause: cause.ImagePullDenied,
		means: "the registry refuses access"},
	row{pattern: `proxyconnect|Proxy Authentication Required|(?:Get|Head) (?:\S*): (?:Forbidden|Service Unavailable|Bad Gateway)`,
		cause:  cause.RegistryUnreachable,
		means:  "the proxy does not let the pull through",
		remedy: "correct HTTPS_PROXY and NO_PROXY for the container runtime"},
	// The name may be that of the registry's token service or storage.
	row{pattern: `lookup (?P<key>[\w.-]+)(?: on \S+)?: .*(?:i/o timeout|connection refused)`,
		cause:  cause.RegistryUnreachable,
		means:  "the name $key does not resolve on the node, whose DNS server does not answer",
		remedy: "fix the node's DNS; image pulls use the node's resolver, not the cluster's DNS"},
	row{pattern: `lookup (?P<key>[\w.-]+)(?: on \S+)?: `,
		cause:  cause.RegistryUnreachable,
		means:  "the name $key does not resolve on the node",
		remedy: "check that name for a typo, then check the node's DNS; image pulls use the node's resolver, not the cluster's DNS"},
	row{pattern: `no such host|server misbehaving|failure in name resolution|lookup \S*(?: on \S+)?: `,
		cause: cause.RegistryUnreachable,
		means: "its name does not resolve on the node",
		remedy: "check the registry's name for a typo, then check the node's DNS; " +
			"image pulls use the node's resolver, not the cluster's DNS"},
	row{pattern: `HTTP response to HTTPS client`,
		cause: cause.RegistryUnreachable,
		means: "it serves plain HTTP, and the runtime requires TLS",
		remedy: "serve the registry over TLS, or, where the network is trusted, " +
			"ask the nodes' admins to declare it insecure in the runtime's configuration"},
	row{pattern: `x509:|tls: |certificate`,
		cause:  cause.RegistryUnreachable,
		means:  "the node does not accept its certificate",
		remedy: "add the registry's CA to the runtime's trusted certificates, or renew or correct the certificate"},
	row{pattern: `connection refused`,
		cause:  cause.RegistryUnreachable,
		means:  "the connection is refused",
		remedy: "check the registry's address and port, and that it is running"},
	row{pattern: `dial tcp|i/o timeout|handshake timeout|no route to host|network is unreachable|Client\.Timeout|` +
		`request canceled while waiting|connection reset|connection timed out|(?:Head|Get) .*(?:EOF|deadline exceeded)`,
		cause:  cause.RegistryUnreachable,
		means:  "the connection from the node times out or breaks",
		remedy: "allow traffic from the node to the registry (route, NAT, firewall, proxy), or use a mirror"},
	row{pattern: `\b50[0234] (?:Internal|Bad Gateway|Service|Gateway)|RegistryUnavailable`,
		cause:  cause.RegistryUnreachable,
		means:  "it answers with a server error",
		remedy: "check the registry and any proxy in front of it"},
	row{pattern: `context (?:canceled|deadline exceeded)`,
		cause:  cause.ImagePullFailed,
		means:  "the pull was canceled before it finished",
		remedy: "raise the runtime's pull timeout, or use a smaller image or a closer registry"},
)

// imageMention is a word with a slash or a quoted word: an image or a URL, whose letters must not be taken for a reason.
var imageMention = lazy(`"[^"\s]*"|[\w.:-]+\.[\w.:-]+/[\w./:@-]*\w`)

var nextAttempt = lazy(`, (?:rpc error: code = \w+ desc = )?failed to pull and unpack image "[^"]*": `)

// Pull reads why an image could not be pulled.
func Pull(text string) Fact {
	text = normal(text)
	fact := Fact{Detail: Innermost(text)}
	pullSubjects.read(text, &fact)
	if pulls.read(withoutImages(text), &fact) < 0 {
		fact.Cause = cause.ImagePullFailed
	}
	// The kubelet tries each of its credentials and lists every error. The one to quote is the one that gave the cause.
	if attempts := nextAttempt().Split(text, 8); len(attempts) > 1 {
		for _, attempt := range attempts {
			if one, found := pulls.find(withoutImages(attempt)); found && one.Means == fact.Means {
				fact.Detail = strings.TrimSuffix(Innermost(attempt), "]")
			}
		}
	}
	fact.Detail = strings.TrimSuffix(fact.Detail, `""`)
	// Docker Hub's official images are all public, so a denial means that there is no such one.
	if fact.Sign == HiddenOrAbsent && official(fact.Image) {
		fact.Cause = cause.ImageNotFound
		fact.Sign = ""
		fact.Means = "Docker Hub has no official image of that name"
		fact.Remedy = "correct the name, or write it in full with its registry"
	}
	return fact
}

func withoutImages(text string) string { return imageMention().ReplaceAllString(text, "") }

func official(image string) bool {
	return image != "" && (!strings.Contains(image, "/") || strings.HasPrefix(image, "docker.io/library/"))
}

// Registry returns the host that an image is pulled from.
func Registry(image string) string {
	host, _, found := strings.Cut(image, "/")
	if found && (strings.ContainsAny(host, ".:") || host == "localhost") {
		return host
	}
	return "docker.io"
}

var missingPullSecrets = lazy(`Unable to retrieve some image pull secrets \(([^)]*)\)`)

// MissingPullSecrets returns the Secrets that the kubelet says it could not get.
func MissingPullSecrets(text string) []string {
	if m := missingPullSecrets().FindStringSubmatch(text); m != nil {
		return strings.Split(m[1], ", ")
	}
	return nil
}

// AboutPull is true of a Failed event that is about pulling the image, and not about the container.
func AboutPull(text string) bool {
	fact := Pull(text)
	return (fact.Sign == NoReason && text != "") || fact.Image != "" || pullMention().MatchString(text)
}

var pullMention = lazy(`InvalidImageName|ErrImage|ImagePullBackOff|PullImage|Failed to pull image`)

// SameImage is true if two references name one image, with or without the parts that a runtime adds.
func SameImage(a, b string) bool {
	short := func(image string) string {
		return strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(image, "docker.io/"), "library/"), ":latest")
	}
	return short(a) == short(b)
}
