package paste

import (
	"cmp"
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
	// namespace is empty for the context's own, and context for the kubeconfig's current one.
	namespace, context string
	allNamespaces      bool
	selector           string
	// narrowed is true if a selector or a pipe may have dropped some of the output.
	narrowed bool
	watching bool
	// container and previous choose a log.
	container  string
	previous   bool
	output     string
	projection projection

	// prompt is what the shell printed before it.
	prompt string
	// mentioned is true if it stands in a sentence, and so may have no output after it.
	mentioned bool
	// release is the name of a Helm release.
	release string
	// date is true of the command of that name.
	date bool
}

var (
	kubectlCall = pattern("(?:^|[\\s$#%>❯➜»λ`:./\\\\+\"'(])((?:kubectl|kubecolor|oc|kc|k)(?:\\.exe)?) +(\\S.*)")
	promptEnd   = pattern(`(?:[$#%>❯➜»λ✗+:)]|^[-*•]|^\d+\.|^Run|➜ +\S+)$`)
	// otherCall is a prompt and any program after it.
	otherCall = pattern(`^(\S*[$%❯➜]|\S*#|PS [^>]*>|(?:\(\S+\) )?\[?\S+@\S+(?: \S+)?\]? ?[$#%]|[~/]\S* [$#%])` +
		` +(?:sudo )?([a-z./][\w./-]*)(?: +(.*))?$`)
	helmCall = pattern(`\bhelm +(?:install|upgrade)(?: +--?[\w-]+(?:=\S+)?)* +([a-z0-9][\w.-]*)(?:.* (?:-n|--namespace)[ =]([a-z0-9-]+))?`)
	// commandWord keeps a placeholder such as <pod name> in one piece.
	commandWord = pattern(`(?:<\w[\w -]{0,40}>|\[\w[\w -]{0,40}\]|\{\{[^{}]{1,40}\}\}|\S)+`)
	objectName  = pattern(`^[a-z0-9](?:[a-z0-9.:-]*[a-z0-9])?$`)
)

var (
	// launchers may stand between the prompt and kubectl.
	launchers = setOf("sudo, microk8s, k3s, k0s, minikube, watch, time, rancher, -E")
	verbs     = []string{
		"get", "describe", "logs", "events", "drain", "apply", "create", "delete", "rollout", "run", "exec",
		"top", "cordon", "uncordon", "scale", "patch", "edit", "version", "label", "taint", "wait", "adm",
	}
	flagsWithValue = setOf(`-n, --namespace, -o, --output, -l, --selector, -c, --container, -f, --filename, -L, --for,
		--field-selector, --context, --kubeconfig, --sort-by, --tail, --since, --as, --cluster, --types`)
	commandEnds = setOf(">, &&, #, ;")
	// kindsOfAll are those that `kubectl get all` lists.
	kindsOfAll = []string{"Pod", "Service", "DaemonSet", "Deployment", "ReplicaSet", "StatefulSet", "Job", "CronJob"}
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
		if m := otherCall().FindStringSubmatch(text); m != nil {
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
	before := withoutLaunchers(text[:m[2]])
	lead := strings.Join(before, " ")
	c := &command{mentioned: !isPrompt(lead)}
	if !c.mentioned {
		c.prompt = lead
	}

	args := text[m[4]:]
	if inCodeSpan := strings.HasSuffix(lead, "`") && strings.Contains(args, "`"); inCodeSpan {
		args, _, _ = strings.Cut(args, "`")
	} else if c.mentioned && len(before) > 2 && !strings.HasSuffix(text, ":") {
		// Nothing shows where the command ends and the sentence goes on.
		return nil
	}
	c.readArgs(commandWord().FindAllString(strings.TrimSuffix(args, ":"), -1))
	if !slices.Contains(verbs, c.verb) {
		return nil
	}
	c.projection = parseProjection(args)
	return c
}

// withoutLaunchers returns the words before kubectl, up to any program that only starts it.
func withoutLaunchers(before string) []string {
	words := strings.Fields(strings.TrimRight(before, `./\`))
	for len(words) > 0 && launchers[strings.TrimLeft(words[len(words)-1], "$#")] {
		words = words[:len(words)-1]
	}
	return words
}

// isPrompt is false of the start of a sentence, and of the mark of an item in a list.
func isPrompt(lead string) bool {
	if lead == "" {
		return true
	}
	return promptEnd().MatchString(lead) && !strings.ContainsAny(lead[len(lead)-1:], "-*•.")
}

// firstCommand returns the words up to a pipe, a redirection or a second command.
func firstCommand(words []string) (own []string, piped bool) {
	for i, word := range words {
		if commandEnds[word] {
			return words[:i], false
		}
		before, _, found := strings.Cut(word, "|")
		if !found {
			continue
		}
		if before == "" {
			return words[:i], true
		}
		return append(words[:i], before), true
	}
	return words, false
}

func (c *command) readArgs(words []string) {
	words, c.narrowed = firstCommand(words)
	var positional []string
	for i := 0; i < len(words); i++ {
		word := words[i]
		if !strings.HasPrefix(word, "-") {
			positional = append(positional, strings.Trim(word, `"'`))
			continue
		}
		flag, value, hasValue := cutFlag(word)
		followsLog := flag == "-f" && slices.Contains(positional, "logs")
		if takesNextWord := flagsWithValue[flag] && !hasValue && !followsLog; takesNextWord && i+1 < len(words) {
			i++
			value = words[i]
		}
		c.setFlag(flag, strings.Trim(value, `"'`))
	}
	if len(positional) == 0 {
		return
	}
	c.verb = positional[0]
	c.readObjects(positional[1:])
}

// cutFlag splits "--output=wide", "-o=wide" or "-owide".
func cutFlag(word string) (flag, value string, hasValue bool) {
	flag, value, hasValue = strings.Cut(word, "=")
	if len(flag) > 2 && flagsWithValue[word[:2]] {
		return word[:2], word[2:], true
	}
	return flag, value, hasValue
}

func (c *command) setFlag(flag, value string) {
	switch flag {
	case "-n", "--namespace":
		if objectName().MatchString(value) {
			c.namespace = value
		}
	case "--context":
		c.context = value
	case "-A", "--all-namespaces":
		c.allNamespaces = true
	case "-l", "--selector":
		c.narrowed = true
		c.selector = value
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
		c.readKindsAndNames([]string{value})
	}
}

// readObjects reads the words after the verb.
func (c *command) readObjects(words []string) {
	switch {
	case len(words) == 0:
	case c.verb == "rollout":
		c.readKindsAndNames(words[1:])
	case c.verb == "drain":
		c.kinds = []string{"Node"}
		c.readNames(words)
	case c.verb == "logs" && !strings.Contains(words[0], "/"):
		c.kinds = []string{"Pod"}
		c.readNames(words[:1])
		if len(words) > 1 {
			c.container = cmp.Or(c.container, words[1])
		}
	default:
		c.readKindsAndNames(words)
	}
}

// readKindsAndNames reads "pods,pvc a b" or "pod/a pvc/b".
func (c *command) readKindsAndNames(words []string) {
	if len(words) > 0 && !strings.Contains(words[0], "/") {
		for kind := range strings.SplitSeq(words[0], ",") {
			c.addKind(kind)
		}
		words = words[1:]
	}
	c.readNames(words)
}

func (c *command) readNames(words []string) {
	for _, name := range words {
		if kind, bare, qualified := strings.Cut(name, "/"); qualified {
			c.addKind(kind)
			name = bare
		}
		// In a sentence, a placeholder is advice on what to run.
		isLogOfRedacted := c.verb == "logs" && !c.mentioned && redactedWord().MatchString(name)
		if !objectName().MatchString(name) && !isLogOfRedacted {
			// A variable or a placeholder still narrows the list.
			c.narrowed = true
			return
		}
		c.names = append(c.names, name)
	}
}

func (c *command) addKind(word string) {
	switch word {
	case "any":
		// A k9s title does not name the kind.
	case "all":
		c.kinds = append(c.kinds, kindsOfAll...)
	case "ep", "endpoints":
		c.kinds = append(c.kinds, cmp.Or(kindCalled(word), "Endpoints"))
	default:
		c.kinds = append(c.kinds, cmp.Or(kindCalled(word), word))
	}
}

// kindCalled returns the kind that rules know by that word, or nothing.
func kindCalled(word string) string {
	if resource := snapshot.ResourceCalled(word); resource != nil {
		return resource.Name
	}
	return ""
}

// isBuiltIn is true of a kind, as the API names it, that rules read.
func isBuiltIn(kind string) bool { return snapshot.ResourceFor("", kind) != nil }

// isAsTyped is true of a kind that is known only by the word on a command line.
func isAsTyped(kind string) bool { return kind != "" && kind[0] > 'Z' }

// kind returns the one kind that the command is about, if there is just one.
func (c *command) kind() string {
	if len(c.kinds) == 1 {
		return c.kinds[0]
	}
	return ""
}

// nameOf returns the one object that the command is about, if it is of that kind or either kind is empty.
func (c *command) nameOf(kind string) string {
	mayBeOfKind := len(c.kinds) == 0 || kind == "" || c.kind() == kind
	if len(c.names) == 1 && mayBeOfKind {
		return c.names[0]
	}
	return ""
}

// asksFor is true if objects of that resource may be the command's output.
func (c *command) asksFor(resource *snapshot.Resource) bool {
	if resource.Kind == snapshot.EndpointSlices && slices.Contains(c.kinds, "Endpoints") {
		return true
	}
	return len(c.kinds) == 0 || resource == c.addOn() || slices.Contains(c.kinds, resource.Name)
}

func (c *command) printsObjects() bool { return c.verb == "get" || c.verb == "describe" }

// listsAll is true if the command asks for every object of the kind.
func (c *command) listsAll(kind string) bool {
	isFiltered := len(c.names) > 0 || c.narrowed
	return c.printsObjects() && slices.Contains(c.kinds, kind) && !isFiltered && !c.mentioned
}

// inCurrentNamespace is true if the command was run, and asked about the context's own namespace.
func (c *command) inCurrentNamespace() bool {
	wasRun := c.verb != "" && !c.mentioned
	return wasRun && c.namespace == "" && !c.allNamespaces
}

// selectedLabels returns the labels that all that it lists must have.
func (c *command) selectedLabels() map[string]string {
	if set, err := labels.ConvertSelectorToLabelsMap(c.selector); err == nil && len(set) > 0 {
		return set
	}
	return nil
}
