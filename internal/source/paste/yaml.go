package paste

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/addon"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/kube/podstate"
	"github.com/whystuck/whystuck/internal/source/audit"
	"github.com/whystuck/whystuck/internal/source/dump"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

var (
	yamlStart = pattern(`^(?:- )?"?(?:apiVersion|kind|items|metadata|spec|status|conditions|containerStatuses|initContainerStatuses|lastProbeTime|lastTransitionTime|lastHeartbeatTime|lastUpdateTime|lastState|state|containerID|deletionTimestamp|deletionGracePeriodSeconds|involvedObject|topologySpreadConstraints)"?:(?: |$)`)
	yamlKey   = pattern(`^(?:- +)?["']?[a-z][\w./-]*["']?:(?: |$)`)
	kyamlKey  = pattern(`^(?:apiVersion|kind|metadata): ["{]`)
	kindLine  = pattern(`^(?:- )?kind: ["']?(\w+)`)
	jsonLine  = pattern(`^"([^"]+)" ?: ?(.*?),?$`)
)

// readStructured reads a block of YAML or JSON.
func (s *scanner) readStructured(l line) string {
	if s.at < s.noYAMLBefore || s.log.hasLines() {
		return ""
	}
	as, end := s.findBlock(l)
	if as == "" {
		return ""
	}
	if as == asJSON && s.readJSONStream(end) {
		return as
	}
	if s.readDump(end) {
		return as
	}
	block := s.lines[s.at:end]
	found, isList := s.objectsIn(block, as == asJSON)
	if len(found) == 0 {
		if hasFailingCondition(block) {
			s.unread = append(s.unread, Span{File: s.file, First: l.First, Last: block[len(block)-1].Last})
		}
		s.noYAMLBefore = end
		return ""
	}
	s.closeAll()
	for _, parsed := range found {
		s.addStructured(parsed, isList)
	}
	s.endBlock(end, isList)
	return as
}

// findBlock returns the syntax of the block that begins at this line, if one does, and the index after its end.
func (s *scanner) findBlock(l line) (as string, end int) {
	isAskedYAML := s.command.output == "yaml" && s.printed == 0
	switch {
	case l.Text == "{" && kyamlKey().MatchString(s.following().Text):
		return asYAML, s.endOfKYAML()
	case beginsJSON(l.Text):
		return asJSON, s.endOfJSON(s.at)
	case yamlStart().MatchString(l.Text), isAskedYAML && yamlKey().MatchString(l.Text):
		return asYAML, s.endOfYAML()
	}
	return "", 0
}

func beginsJSON(text string) bool {
	switch text[0] {
	case '{':
		return beginsJSONObject(text) || strings.Contains(text, `"involvedObject"`)
	case '[':
		return text == "[" || beginsJSONObject(text[1:])
	case '"':
		return yamlStart().MatchString(text)
	}
	return false
}

func beginsJSONObject(text string) bool {
	return text == "{" || strings.HasPrefix(text, `{"apiVersion"`) || strings.HasPrefix(text, `{"kind"`)
}

// readJSONStream offers the value that ends there and those right after it as one dump, which is how jq prints a list's items.
func (s *scanner) readJSONStream(firstEnd int) bool {
	if s.at < s.noStreamBefore {
		return false
	}
	end := firstEnd
	for end < len(s.lines) && beginsJSONObject(s.lines[end].Text) && !audit.Mentions([]byte(s.lines[end].Text)) {
		end = s.endOfJSON(end)
	}
	s.noStreamBefore = end
	return end > firstEnd && s.readDump(end)
}

// readDump offers the lines up to end to Reader.Dump, and is true if that has taken them.
func (s *scanner) readDump(end int) bool {
	block := s.lines[s.at:end]
	if s.Dump == nil || isFlat(block) || hasEllipsis(block) {
		return false
	}
	content := joinLines(block)
	if !s.Dump(s.file, block[0].First, content) {
		return false
	}
	s.closeAll()
	s.dumpedAt = len(s.objects)
	s.endBlock(end, bytes.Contains(content, []byte("items")))
	return true
}

func (s *scanner) addStructured(parsed *parsedObject, inList bool) {
	if e, isEvent := parsed.object.(*corev1.Event); isEvent {
		s.eventBlocks = append(s.eventBlocks, []*event{fromDump(e, parsed.place)})
		return
	}
	s.see(parsed, s.command)
	if snapshot.IsUnsupported(parsed.object) {
		s.unsupported = append(s.unsupported, snapshot.Unsupported{
			Ref: snapshot.RefOf(parsed.object), SingledOut: !inList, Health: parsed.health,
		})
	}
}

// endBlock moves to a block's last line. A whole list shows all that its command asked for.
func (s *scanner) endBlock(end int, isList bool) {
	for _, kind := range s.command.kinds {
		if isList && s.command.listsAll(kind) {
			s.addListing(kind, s.command, snapshot.Complete)
		}
	}
	s.at = end - 1
}

func hasEllipsis(lines []line) bool {
	return slices.ContainsFunc(lines, func(l line) bool { return isEllipsis(l.Text) })
}

func (s *scanner) endOfKYAML() int {
	for i := s.at + 1; i < len(s.lines); i++ {
		switch l := s.lines[i]; {
		case l.Text == "}" && l.Indent <= s.lines[s.at].Indent:
			return i + 1
		case l.Fence, l.Text == "{" && l.Indent <= s.lines[s.at].Indent:
			return i
		}
	}
	return len(s.lines)
}

func (s *scanner) endOfJSON(start int) int {
	// A fragment that begins with a key has no bracket to close.
	isFragment := s.lines[start].Text[0] == '"'
	depth := 0
	for i := start; i < len(s.lines); i++ {
		l := s.lines[i]
		mayBeJSON := l.Blank() || strings.ContainsAny(l.Text[:1], `{}[]"`) || isEllipsis(l.Text)
		if l.Fence || !mayBeJSON {
			return max(i, start+1)
		}
		depth += openBrackets(l.Text)
		if depth <= 0 && !isFragment {
			return i + 1
		}
	}
	return len(s.lines)
}

// openBrackets returns how many more brackets a line of JSON opens than it closes.
func openBrackets(text string) (depth int) {
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{', c == '[':
			depth++
		case c == '}', c == ']':
			depth--
		}
	}
	return depth
}

func (s *scanner) endOfYAML() int {
	base, end := s.lines[s.at].Indent, s.at+1
	for i := end; i < len(s.lines); i++ {
		l, previous := s.lines[i], s.lines[end-1]
		// A long message is folded over several lines, which look like anything once their indentation is gone.
		folded := end == i && (strings.HasPrefix(previous.Text, "message:") || !yamlKey().MatchString(previous.Text) && !strings.HasPrefix(previous.Text, "-")) && !isProse(l.Text)
		switch _, isEvent := parseEvent(l.Text); {
		case l.Fence, isEvent, l.Indent <= base && (parseCommand(l.Text) != nil || parseHeader(l.Text) != nil):
			return end
		case l.Blank(), isEllipsis(l.Text), l.Text[0] == '#', l.Text == "--":
		case l.Indent > base, yamlKey().MatchString(l.Text), l.Text == "---", end == i && strings.HasPrefix(l.Text, "- "), folded && !beginsRecord(l):
			end = i + 1
		default:
			return end
		}
	}
	return end
}

// objectsIn reads a block strictly where that works, and else by the fields that its kind has.
func (s *scanner) objectsIn(block []line, isJSON bool) (found []*parsedObject, listed bool) {
	at := func(l line) place { return place{s.file, l.First, s.place().order} }
	if isJSON {
		if objects, isList, err := dump.Parse(joinLines(block), false); err == nil && len(objects) > 0 {
			return lineByItem(parsedAll(objects, at(block[0]), false), block), isList
		}
		if objects := wrapped(joinLines(block), 3); len(objects) > 0 {
			return parsedAll(objects, at(block[0]), false), false
		}
		block = jsonToYAML(block)
	}
	for _, document := range documents(block) {
		cut := slices.ContainsFunc(document, func(l line) bool { return isEllipsis(l.Text) })
		document = slices.DeleteFunc(slices.Clone(document), func(l line) bool { return l.Blank() || isEllipsis(l.Text) })
		if len(document) == 0 {
			continue
		}
		if objects, isList, err := dump.Parse(joinLines(document), true); err == nil && len(objects) > 0 && !isFlat(document) {
			found, listed = append(found, lineByItem(parsedAll(objects, at(document[0]), cut), document)...), listed || (isList && !cut)
			continue
		}
		for _, item := range items(document) {
			if object := s.lenient(item); object != nil && s.command.narrowed && !yamlStart().MatchString(item[0].Text) {
				found = append(found, partial(object, at(item[0])))
			} else if object != nil {
				found = append(found, parsedAll([]dump.Decoded{dump.Complete(object)}, at(item[0]), cut)...)
			}
		}
	}
	return found, listed
}

// lineByItem cites each item of a list by the line of its own metadata.
func lineByItem(items []*parsedObject, list []line) []*parsedObject {
	is := func(key string, l line) bool {
		name, _, _ := strings.Cut(strings.TrimPrefix(l.Text, "- "), ":")
		return strings.Trim(name, `"`) == key
	}
	var starts []line
	if from := slices.IndexFunc(list, func(l line) bool { return is("items", l) }); from >= 0 {
		for _, l := range list[from:] {
			if is("metadata", l) && (len(starts) == 0 || l.Indent == starts[0].Indent) {
				starts = append(starts, l)
			}
		}
	}
	if len(starts) == len(items) {
		for i, item := range items {
			item.line = starts[i].First
		}
	}
	return items
}

func joinLines(lines []line) []byte {
	var b []byte
	for _, l := range lines {
		b = append(append(append(b, strings.Repeat(" ", max(0, l.Indent-lines[0].Indent))...), l.Text...), '\n')
	}
	return b
}

// isFlat is true of YAML that has lost its indentation.
func isFlat(lines []line) bool {
	deeper, opened := 0, 0
	for i, l := range lines[1:] {
		if strings.HasSuffix(lines[i].Text, ":") && !strings.HasPrefix(l.Text, "-") {
			if opened++; l.Indent > lines[i].Indent {
				deeper++
			}
		}
	}
	return 2*deeper < opened
}

func documents(block []line) (all [][]line) {
	start, seen := 0, map[string]bool{}
	indented := len(block) > 0 && !isFlat(block)
	for i, l := range block {
		key, _, _ := strings.Cut(l.Text, ":")
		switch top := l.Indent <= block[0].Indent && (key == "apiVersion" || key == "kind"); {
		case l.Text == "---":
			all, start, seen = append(all, block[start:i]), i+1, map[string]bool{}
		case top && seen[key] && (indented || (key == "apiVersion" && i+2 < len(block) && block[i+2].Text == "metadata:")):
			all, start, seen = append(all, block[start:i]), i, map[string]bool{key: true}
		case top:
			seen[key] = true
		}
	}
	return append(all, block[start:])
}

// items returns the elements of a list, or else the document itself.
func items(document []line) (all [][]line) {
	from := slices.IndexFunc(document[:min(3, len(document))], func(l line) bool { return l.Text == "items:" })
	if from < 0 && !strings.HasPrefix(document[0].Text, "- apiVersion:") {
		return [][]line{document}
	}
	rest := document[from+1:]
	for i, l := range rest {
		if strings.HasPrefix(l.Text, "- apiVersion:") && l.Indent == rest[0].Indent && (i == 0 || rest[i-1].Text != "ownerReferences:") {
			l.Text, l.Indent, all = l.Text[2:], l.Indent+2, append(all, nil)
		}
		if n := len(all); n > 0 && l.Text != "kind: List" {
			all[n-1] = append(all[n-1], l)
		}
	}
	return all
}

// jsonToYAML rewrites indented JSON, which may be a fragment or cut short, line by line.
func jsonToYAML(block []line) (lines []line) {
	element := false
	for i, l := range block {
		m := jsonLine().FindStringSubmatch(l.Text)
		switch {
		case isEllipsis(l.Text):
		case l.Text == "{":
			element = i > 0
			continue
		case m != nil && (m[2] == "{" || m[2] == "["):
			l.Text = m[1] + ":"
		case m != nil && m[1] == "kind":
			l.Text = "kind: " + strings.Trim(m[2], `"`)
		case m != nil:
			l.Text = m[1] + ": " + m[2]
		case json.Valid([]byte(strings.TrimSuffix(l.Text, ","))):
			l.Text = "- " + strings.TrimSuffix(l.Text, ",")
		default:
			continue
		}
		if element {
			l.Text, l.Indent, element = "- "+l.Text, l.Indent-2, false
		}
		lines = append(lines, l)
	}
	return lines
}

// fragmentKinds tell what a fragment belongs to by a word in it. The first match counts.
var fragmentKinds = [][2]string{
	{"involvedObject:", "Event"}, {"NamespaceDeletion", "Namespace"}, {"lastHeartbeatTime", "Node"},
	{"ontainerStatuses", "Pod"}, {"PodScheduled", "Pod"}, {"ContainersReady", "Pod"}, {"qosClass", "Pod"}, {"Unschedulable", "Pod"}, {"restartCount", "Pod"},
	{"topologySpreadConstraints:", "Pod"}, {"waiting:", "Pod"}, {"terminated:", "Pod"}, {"reason: Evicted", "Pod"},
	{"Progressing", "Deployment"}, {"MinimumReplicas", "Deployment"}, {"ReplicaFailure", "ReplicaSet"}, {"BackoffLimitExceeded", "Job"}, {"DeadlineExceeded", "Job"},
}

// lenient returns nil if the lines do not show what kind of object they are of.
func (s *scanner) lenient(lines []line) kube.Object {
	body, kind := string(joinLines(lines)), ""
	for i, l := range lines {
		// An owner has a kind too, but only an object's own comes before its metadata.
		if m := kindLine().FindStringSubmatch(l.Text); m != nil && (i < 3 || l.Indent == lines[0].Indent && !isFlat(lines) || m[1] == "Event") {
			kind = m[1]
			break
		}
	}
	if asked := s.command.kind(); kind == "" && s.command.verb == "get" && (s.printed == 0 || s.command.output == "yaml" || s.command.output == "json") {
		kind = asked
	}
	for _, known := range fragmentKinds {
		if kind == "" && strings.Contains(body, known[0]) {
			kind = known[1]
		}
	}
	resource := snapshot.ResourceFor("", kind)
	if r := snapshot.AddOnCalled(kind); r != nil && (r == s.command.addOn() || strings.Contains(body, "apiVersion: "+r.Group+"/")) {
		if resource = r; r == s.command.addOn() {
			kind = s.command.kind()
		}
	}
	if resource == nil {
		return nil
	}
	object := resource.Blank()
	if !fill(object, lines, s.command.nameOf(kind) != "") {
		return nil
	}
	if object.SetName(phrase.Or(object.GetName(), s.command.nameOf(kind))); !resource.Namespaced {
		object.SetNamespace("")
	}
	return object
}

func parsedAll(objects []dump.Decoded, at place, cut bool) (all []*parsedObject) {
	for _, d := range objects {
		s := parsedInFull(d.Object, d.Provenance, at)
		s.health = d.Health
		if cut {
			s.unknown |= snapshot.Spec
		}
		all = append(all, s)
	}
	return all
}

// parsedInFull judges by what an object has how much of it was shown.
func parsedInFull(object kube.Object, from snapshot.Provenance, at place) *parsedObject {
	s := &parsedObject{object: object, form: fullObject, unknown: from.Unknown, place: at}
	var spec *corev1.PodSpec
	if w, ok := kube.WorkloadOf(object); ok {
		spec = &w.Template.Spec
	}
	if pod, ok := object.(*corev1.Pod); ok {
		if spec = &pod.Spec; pod.Status.Phase == "" && len(pod.Status.Conditions)+len(pod.Status.ContainerStatuses)+len(pod.Status.InitContainerStatuses) == 0 {
			s.unknown |= snapshot.Status | snapshot.Conditions
		}
	}
	// A whole pool has requirements, so this is a piece of one, which may lack any label.
	if pool, ok := object.(*addon.NodePool); ok && len(pool.Spec.Template.Spec.Requirements) == 0 {
		s.unknown |= snapshot.Spec
	}
	if spec == nil {
		return s
	}
	if len(spec.Containers) == 0 {
		s.unknown |= snapshot.Spec | snapshot.ContainerSpecs | snapshot.PodVolumes | snapshot.Tolerations
		spec.SchedulerName = ""
	}
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		s.environment = append(s.environment, c.Env...)
	}
	if pod, ok := object.(*corev1.Pod); ok {
		completeStatus(s, pod)
	}
	return s
}

// completeStatus adds to a fragment of a pod's status what follows from the rest.
func completeStatus(s *parsedObject, pod *corev1.Pod) {
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	if len(statuses) > 0 {
		if podstate.MatchContainers(pod); !kube.PodScheduled(pod) {
			podstate.SetCondition(pod, corev1.PodScheduled, true)
		}
		if kube.PodCondition(pod, corev1.PodReady).Status == "" {
			podstate.SetCondition(pod, corev1.PodReady, !slices.ContainsFunc(statuses, func(c corev1.ContainerStatus) bool { return !c.Ready }))
		}
	}
	for _, gate := range message.ClosedGates(kube.PodCondition(pod, corev1.PodReady).Message) {
		if s.unknown&snapshot.Spec != 0 {
			pod.Spec.ReadinessGates = append(pod.Spec.ReadinessGates, corev1.PodReadinessGate{ConditionType: corev1.PodConditionType(gate)})
		}
	}
	up := kube.PodCondition(pod, corev1.ContainersReady).Status == corev1.ConditionTrue
	if up {
		podstate.SetCondition(pod, corev1.PodScheduled, true)
	}
	switch {
	case pod.Status.Phase != "" || s.unknown&snapshot.Status != 0:
	case pod.Status.Reason == "Evicted":
		pod.Status.Phase = corev1.PodFailed
	case len(statuses) > 0 || up:
		pod.Status.Phase = corev1.PodRunning
	default:
		pod.Status.Phase = corev1.PodPending
	}
	// Conditions alone do not show what a bound pod's containers are doing.
	if len(statuses) == 0 && !up && kube.PodScheduled(pod) && !kube.PodReady(pod) && !kube.PodFinished(pod) && s.unknown&snapshot.Spec != 0 {
		s.unknown |= snapshot.Status
	}
}

func fromDump(e *corev1.Event, at place) *event {
	reconciled := snapshot.Reconcile(e)
	e.FirstTimestamp.Time, e.LastTimestamp.Time, e.Count, e.Series, e.EventTime.Time = reconciled.First, reconciled.Last, reconciled.Count, nil, time.Time{}
	e.Namespace = phrase.Or(e.InvolvedObject.Namespace, e.Namespace)
	return &event{Event: e, place: at, namesObject: true}
}
