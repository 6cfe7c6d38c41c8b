package paste

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// command is a command line above some output.
type command struct {
	// verb is empty for a program other than kubectl.
	verb string
	// kinds are as the API names them. Kinds that no rule reads are there by the word that was typed.
	kinds []string
	names []string
	// namespace is empty for the context's own.
	namespace     string
	allNamespaces bool
	selector      string
	// narrowed is true if a selector or a pipe may have dropped some of the output.
	narrowed bool
	watching bool
	// container and previous choose a log.
	container string
	previous  bool
	output    string
	// mentioned is true if it stands in a sentence, and so may have no output after it.
	mentioned bool
	// release is the name of a Helm release.
	release string
	// prompt is what the shell printed before it.
	prompt string
	// date is true of the command of that name.
	date       bool
	projection projection
}

var (
	kubectlCall = pattern("(?:^|[\\s$#%>❯➜»λ`:./\\\\+\"'(])((?:kubectl|kubecolor|oc|kc|k)(?:\\.exe)?) +(\\S.*)")
	promptEnd   = pattern(`(?:[$#%>❯➜»λ✗+:)]|^[-*•]|^\d+\.|^Run|➜ +\S+)$`)
	otherPrompt = pattern(`^(\S*[$%❯➜]|\S*#|PS [^>]*>|(?:\(\S+\) )?\[?\S+@\S+(?: \S+)?\]? ?[$#%]|[~/]\S* [$#%]) +(?:sudo )?([a-z./][\w./-]*)(?: +(.*))?$`)
	helmCall    = pattern(`\bhelm +(?:install|upgrade)(?: +--?[\w-]+(?:=\S+)?)* +([a-z0-9][\w.-]*)(?:.* (?:-n|--namespace)[ =]([a-z0-9-]+))?`)
	// commandWord keeps a placeholder such as <pod name> in one piece.
	commandWord = pattern(`(?:<\w[\w -]{0,40}>|\[\w[\w -]{0,40}\]|\{\{[^{}]{1,40}\}\}|\S)+`)
	objectName  = pattern(`^[a-z0-9](?:[a-z0-9.:-]*[a-z0-9])?$`)
)

var (
	wrappers = []string{"sudo", "microk8s", "k3s", "k0s", "minikube", "watch", "time", "rancher", "-E"}
	verbs    = []string{"get", "describe", "logs", "events", "drain", "apply", "create", "delete", "rollout", "run", "exec", "top", "cordon", "uncordon", "scale", "patch", "edit", "version", "label", "taint", "wait", "adm"}
	// valued are the flags whose value is the next word.
	valued = []string{"-n", "--namespace", "-o", "--output", "-l", "--selector", "-c", "--container", "-f", "--filename", "-L", "--for", "--field-selector", "--context", "--kubeconfig", "--sort-by", "--tail", "--since", "--as", "--cluster", "--types"}
)

// parseCommand returns nil if the line is not a command.
func parseCommand(text string) *command {
	if len(text) > 1000 {
		return nil
	}
	if strings.Contains(text, "k") || strings.Contains(text, "oc ") {
		if c := parseKubectl(text); c != nil {
			return c
		}
	}
	if strings.Contains(text, "helm ") {
		if m := helmCall().FindStringSubmatch(text); m != nil {
			return &command{release: m[1], namespace: m[2]}
		}
	}
	if strings.ContainsAny(text, "$#%>❯➜") {
		if m := otherPrompt().FindStringSubmatch(text); m != nil {
			return &command{prompt: m[1], date: m[2] == "date"}
		}
	}
	return nil
}

func parseKubectl(text string) *command {
	if !slices.ContainsFunc(verbs, func(verb string) bool { return strings.Contains(text, " "+verb) }) {
		return nil
	}
	m := kubectlCall().FindStringSubmatchIndex(text)
	if m == nil {
		return nil
	}
	before, args := strings.Fields(strings.TrimRight(text[:m[2]], `./\`)), text[m[4]:]
	for len(before) > 0 && slices.Contains(wrappers, strings.TrimLeft(before[len(before)-1], "$#")) {
		before = before[:len(before)-1]
	}
	lead := strings.Join(before, " ")
	c := &command{mentioned: lead != "" && (!promptEnd().MatchString(lead) || strings.ContainsAny(lead[len(lead)-1:], "-*•."))}
	if !c.mentioned {
		c.prompt = lead
	}
	switch inside, _, closed := strings.Cut(args, "`"); {
	case strings.HasSuffix(lead, "`") && closed:
		args = inside
	case c.mentioned && !strings.HasSuffix(text, ":") && len(before) > 2:
		return nil
	}
	if c.read(commandWord().FindAllString(strings.TrimSuffix(args, ":"), -1)); !slices.Contains(verbs, c.verb) {
		return nil
	}
	c.projection = parseProjection(args)
	return c
}

func (c *command) read(words []string) {
	var positional []string
	for i := 0; i < len(words); i++ {
		word := words[i]
		if head, _, piped := strings.Cut(word, "|"); piped || word == ">" || word == "&&" || word == "#" || word == ";" {
			if c.narrowed = c.narrowed || piped; !piped || head == "" {
				break
			}
			word, words = head, words[:i+1]
		}
		if !strings.HasPrefix(word, "-") {
			positional = append(positional, strings.Trim(word, `"'`))
			continue
		}
		flag, value, joined := strings.Cut(word, "=")
		switch {
		case !strings.HasPrefix(word, "--") && len(flag) > 2 && slices.Contains(valued, word[:2]):
			flag, value = word[:2], word[2:]
		case !joined && slices.Contains(valued, flag) && i+1 < len(words) && (flag != "-f" || !slices.Contains(positional, "logs")):
			i++
			value = words[i]
		}
		c.flag(flag, strings.Trim(value, `"'`))
	}
	if len(positional) > 0 {
		c.verb = positional[0]
		c.objects(positional[1:])
	}
}

func (c *command) flag(flag, value string) {
	switch flag {
	case "-n", "--namespace":
		if objectName().MatchString(value) {
			c.namespace = value
		}
	case "-A", "--all-namespaces":
		c.allNamespaces = true
	case "-l", "--selector":
		c.narrowed, c.selector = true, value
	case "--field-selector", "--types":
		c.narrowed = true
	case "-w", "--watch":
		c.watching = true
	case "-c", "--container":
		c.container = value
	case "-p", "--previous":
		c.previous = true
	case "-o", "--output":
		c.output = value
	case "--for":
		c.objects([]string{value})
	}
}

// selected returns the labels that all that it lists must have.
func (c *command) selected() map[string]string {
	if set, err := labels.ConvertSelectorToLabelsMap(c.selector); err == nil && len(set) > 0 {
		return set
	}
	return nil
}

func (c *command) objects(words []string) {
	switch {
	case len(words) == 0:
	case c.verb == "rollout":
		if len(words) > 1 {
			c.verb = "get"
			c.objects(words[1:])
			c.verb = "rollout"
		}
		return
	case c.verb == "drain":
		c.kinds = []string{"Node"}
	case strings.Contains(words[0], "/"):
	case c.verb == "logs":
		if c.kinds = []string{"Pod"}; len(words) > 1 && c.container == "" {
			c.container = words[1]
		}
		words = words[:1]
	default:
		for word := range strings.SplitSeq(words[0], ",") {
			c.addKind(word)
		}
		words = words[1:]
	}
	for _, word := range words {
		if kind, name, qualified := strings.Cut(word, "/"); qualified {
			c.addKind(kind)
			word = name
		}
		// In a sentence, a placeholder is advice on what to run.
		logOfRedacted := c.verb == "logs" && !c.mentioned && redactedWord().MatchString(word)
		if !objectName().MatchString(word) && !logOfRedacted {
			// A variable or a placeholder still narrows the list.
			c.narrowed = true
			return
		}
		c.names = append(c.names, word)
	}
}

func (c *command) addKind(word string) {
	switch r := snapshot.ResourceCalled(word); {
	case r != nil:
		c.kinds = append(c.kinds, r.Name)
	case word == "all":
		c.kinds = append(c.kinds, "Pod", "Service", "DaemonSet", "Deployment", "ReplicaSet", "StatefulSet", "Job", "CronJob")
	case word == "ep" || word == "endpoints":
		c.kinds = append(c.kinds, "Endpoints")
	case word != "any":
		c.kinds = append(c.kinds, word)
	}
}

// kind returns the one kind that the command is about, if there is just one.
func (c *command) kind() string {
	if len(c.kinds) == 1 {
		return c.kinds[0]
	}
	return ""
}

// nameOf returns the one object that the command is about, if it is of that kind or the kind is open.
func (c *command) nameOf(kind string) string {
	if len(c.names) == 1 && (len(c.kinds) == 0 || kind == "" || c.kind() == kind) {
		return c.names[0]
	}
	return ""
}

// listsAll is true if the command asks for every object of the kind.
func (c *command) listsAll(kind string) bool {
	return (c.verb == "get" || c.verb == "describe") && slices.Contains(c.kinds, kind) && len(c.names) == 0 && !c.narrowed && !c.mentioned
}
