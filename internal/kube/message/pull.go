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
	row{pattern: `(?:sandbox image|pull(?:ing)? image|pull and unpack image|inspect image|default image tag|Container image|PullImage) "(?P<image>[^"]+)"`},
	row{pattern: ` image="(?P<image>[^"]+)"`},
	row{pattern: `initializing source docker://(?P<image>\S+): `},
)

// pulls has the most telling reasons first, since runtimes wrap them in vaguer ones.
var pulls = newTable(
	row{`^(?:Error: )?(?:ErrImagePull|ImagePullBackOff|Back-off pulling image\s*|ImageInspectError|)$|with ImagePullBackOff: "?Back-off pulling image\s*"*(?: pod=.*)?$`, cause.ImagePullFailed, NoReason, "", ""},
	row{`no match for platform|no matching manifest for|no image found in (?:manifest list|image index) for arch|image operating system .* cannot be used|does not match the specified platform`, cause.PlatformMismatch, "",
		"it has no build for the node's platform", "publish the image for that platform too, or select nodes of the platform that it has"},
	row{`pull QPS exceeded`, cause.ImagePullRateLimited, OnTheNode, "the kubelet's own limit on pulls (registryPullQPS) refused it", "start fewer pods at once, or raise registryPullQPS and registryBurst in the kubelet's configuration"},
	row{`toomanyrequests|\b429 Too Many|too many requests|pull rate limit|rate exceeded|status(?: code)?:? 429|quota exceeded for`, cause.ImagePullRateLimited, "",
		"the registry limits the rate of pulls", "pull with credentials, or through a mirror or pull-through cache"},
	row{`invalid reference format|couldn't parse image (?:name|reference)|InvalidImageName|repository name must be`, cause.ImageNotFound, "", "that is not a valid image name", "correct the image name; look for capitals, spaces or a template value that was left empty"},
	row{`not present with pull policy of Never|ErrImageNeverPull`, cause.ImageNotFound, OnTheNode, "it is not on the node and imagePullPolicy is Never", "load the image onto the node, or set imagePullPolicy: IfNotPresent"},
	row{`no space left on device|disk quota exceeded`, cause.ImagePullFailed, OnTheNode, "the node's disk is full", "free space on the node's image filesystem, or grow it"},
	row{`short-name .*(?:did not resolve|resolution enforced)|short name mode is enforcing`, cause.ImageNotFound, "", "the runtime does not accept an image name without a registry", "write the image's full name, with its registry"},
	row{`schema ?1|manifest\.v1\+prettyjws|Docker Image Format v1|media type +is no longer supported`, cause.ImagePullFailed, "", "the image is in a format that the runtime no longer reads", "rebuild and push the image with current tools"},
	row{`failed size validation|unexpected commit (?:digest|size)|filesystem layer verification failed|digest did not match|short read`, cause.ImagePullFailed, "", "a layer arrived damaged or cut short", "check any proxy or mirror between the node and the registry, and push the image again"},
	row{`failed to extract layer|failed to register layer|content digest \S+ not found`, cause.ImagePullFailed, OnTheNode, "the runtime could not unpack a layer", "remove the image from the node's runtime so that it is fetched afresh, and check the node's disk"},
	row{`signature (?:validation failed|was required)|Source image rejected`, cause.ImagePullFailed, "", "the node's signature policy rejects it", "sign the image, or ask the nodes' owners whether their policy is meant to refuse it"},
	row{`manifest unknown|name unknown|manifest for .*not found|code = NotFound|(?:tag|repository|artifact|image) .*not found|: not found\b|\b404 Not Found|name_unknown|was deleted or has expired`, cause.ImageNotFound, "",
		"the registry has no such repository or tag", "correct the name or the tag, or push the image"},
	row{`no basic auth credentials`, cause.ImagePullDenied, "", "the registry wants credentials and none were sent", ""},
	row{`repository does not exist or may require|requested access to the resource is denied|insufficient_scope`, cause.ImagePullDenied, HiddenOrAbsent, "the registry denies access, as it does both for a private repository and for one that does not exist", ""},
	row{`unauthorized|authentication required|authorization failed|\b403 Forbidden|\bdenied: |access denied|not authorized|invalid username/password|incorrect username or password|token has expired|status(?: code)?:? 40[13]|failed to fetch (?:anonymous|oauth) token: unexpected status.*: 40[013]`, cause.ImagePullDenied, "",
		"the registry refuses access", ""},
	row{`proxyconnect|Proxy Authentication Required|(?:Get|Head) (?:\S*): (?:Forbidden|Service Unavailable|Bad Gateway)`, cause.RegistryUnreachable, "", "the proxy does not let the pull through", "correct HTTPS_PROXY and NO_PROXY for the container runtime"},
	// The name may be that of the registry's token service or storage.
	row{`lookup (?P<key>[\w.-]+)(?: on \S+)?: .*(?:i/o timeout|connection refused)`, cause.RegistryUnreachable, "", "the name $key does not resolve on the node, whose DNS server does not answer", "mend the node's DNS; the node resolves it, not the cluster's DNS"},
	row{`lookup (?P<key>[\w.-]+)(?: on \S+)?: `, cause.RegistryUnreachable, "", "the name $key does not resolve on the node", "check that name for a slip, then the node's DNS; the node resolves it, not the cluster's DNS"},
	row{`no such host|server misbehaving|failure in name resolution|lookup \S*(?: on \S+)?: `, cause.RegistryUnreachable, "", "its name does not resolve on the node", "check the registry's name for a slip, then the node's DNS; the node resolves it, not the cluster's DNS"},
	row{`HTTP response to HTTPS client`, cause.RegistryUnreachable, "", "it speaks plain HTTP and the runtime insists on TLS", "serve the registry over TLS, or, where the network is trusted, ask the nodes' owners to declare it insecure in the runtime's configuration"},
	row{`x509:|tls: |certificate`, cause.RegistryUnreachable, "", "the node does not accept its certificate", "add the registry's CA to the runtime's trust, or renew or correct the certificate"},
	row{`connection refused`, cause.RegistryUnreachable, "", "the connection is refused", "check the registry's address and port, and that it is running"},
	row{`dial tcp|i/o timeout|handshake timeout|no route to host|network is unreachable|Client\.Timeout|request canceled while waiting|connection reset|connection timed out|(?:Head|Get) .*(?:EOF|deadline exceeded)`, cause.RegistryUnreachable, "",
		"the connection from the node times out or breaks", "open the way from the node to the registry (route, NAT, firewall, proxy), or use a mirror"},
	row{`\b50[0234] (?:Internal|Bad Gateway|Service|Gateway)|RegistryUnavailable`, cause.RegistryUnreachable, "", "it answers with a server error", "check the registry and any proxy in front of it"},
	row{`context (?:canceled|deadline exceeded)`, cause.ImagePullFailed, "", "the pull was cut off before it finished", "raise the runtime's pull timeout, use a smaller image or a nearer registry"},
)

// imageMention is a word with a slash or a quoted word: an image or a URL, whose letters must not be taken for a reason.
var imageMention = lazy(`"[^"\s]*"|[\w.:-]+\.[\w.:-]+/[\w./:@-]*\w`)

var nextAttempt = lazy(`, (?:rpc error: code = \w+ desc = )?failed to pull and unpack image "[^"]*": `)

// Pull reads why an image could not be pulled.
func Pull(text string) Fact {
	text = normal(text)
	fact := Fact{Detail: Innermost(text)}
	pullSubjects.read(text, &fact)
	if pulls.read(imageMention().ReplaceAllString(text, ""), &fact) < 0 {
		fact.Cause = cause.ImagePullFailed
	}
	// The kubelet tries each of its credentials and lists every error. The one to quote is the one that gave the cause.
	if attempts := nextAttempt().Split(text, 8); len(attempts) > 1 {
		for _, attempt := range attempts {
			if one := (Fact{}); pulls.read(imageMention().ReplaceAllString(attempt, ""), &one) >= 0 && one.Means == fact.Means {
				fact.Detail = strings.TrimSuffix(Innermost(attempt), "]")
			}
		}
	}
	fact.Detail = strings.TrimSuffix(fact.Detail, `""`)
	// Docker Hub's official images are all public, so a denial means that there is no such one.
	if fact.Sign == HiddenOrAbsent && official(fact.Image) {
		fact.Cause, fact.Sign = cause.ImageNotFound, ""
		fact.Means, fact.Remedy = "Docker Hub has no official image of that name", "correct the name, or write it in full with its registry"
	}
	return fact
}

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
