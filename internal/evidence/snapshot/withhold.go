package snapshot

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/redact"
)

// censor makes slimmed objects fit to leave the process. A report quotes a few of their strings and masks those as it
// goes. A file has them all, and cannot have the values to mask, so here they are masked beforehand.
type censor struct {
	snapshot *Snapshot
	standIns map[string]string
	// all masks every value that is to be kept private. Of those, unusual has the ones that
	// are not ordinary words, and credentials the unusual ones that are certainly secret.
	all, unusual, credentials *redact.Values
}

func newCensor(s *Snapshot) *censor {
	unusual := func(values []string) []string { return slices.DeleteFunc(slices.Clone(values), words.MatchString) }
	masking := func(values ...[]string) *redact.Values {
		return redact.NewValues(slices.Concat(values...), s.masks.isName)
	}
	certain := slices.Concat(s.masks.certain, s.private.certain)
	possible := unusual(slices.Concat(s.masks.possible, s.private.possible))
	return &censor{
		snapshot:    s,
		standIns:    map[string]string{},
		all:         masking(certain, possible),
		unusual:     masking(unusual(certain), possible),
		credentials: masking(unusual(certain)),
	}
}

var (
	words     = regexp.MustCompile(`^[A-Za-z]{1,12}(?: [A-Za-z]{1,12})*$`)
	oneWord   = regexp.MustCompile(`^[\w.:/,@+-]{0,253}$`)
	ownDomain = regexp.MustCompile(`^(?:[a-z0-9.-]+\.)?(?:kubernetes|k8s)\.io/`)
)

const withheldPrefix = "(withheld "

func withheld(value string) bool { return strings.HasPrefix(value, withheldPrefix) }

// standIn tells only which values are equal, which keeps the revisions of a template apart.
func (c *censor) standIn(value string) string {
	if value != "" && c.standIns[value] == "" {
		c.standIns[value] = withheldPrefix + strconv.Itoa(len(c.standIns)+1) + ")"
	}
	return c.standIns[value]
}

// object returns a copy that may be saved.
func (c *censor) object(original kube.Object) kube.Object {
	object := Copy(original)
	about := original
	if event, ok := original.(*corev1.Event); ok {
		about = c.snapshot.Pods.object(event.InvolvedObject.Namespace, event.InvolvedObject.Name)
	}
	rewriteAll(object, func(at spot, text string) string { return c.field(about, at, text) })
	if custom, ok := object.(*kube.Custom); ok {
		c.status(&custom.Status)
	}
	return object
}

// field returns what may be saved of one string of an object. The object is about itself, or if it is an event about a pod.
func (c *censor) field(about kube.Object, at spot, text string) string {
	holder := at.holder.Addr().Interface()
	switch {
	case naming(at.field):
		return text
	case at.field == "Annotations":
		return c.annotation(at.key, text)
	case strings.HasSuffix(at.field, "Message"):
		return c.message(unexpanded(about, text), quotesProgram(holder))
	case namesProgram(at, holder), at.field == "MountOptions":
		return c.output(text)
	case isSetting(at, holder):
		return c.standIn(text)
	case strings.ContainsAny(text, "@?"):
		// A URL may have a password or a token in it.
		return c.credentials.Mask(redact.Text(text))
	}
	return c.credentials.Mask(text)
}

// namesProgram is true of the first word of a command line, which messages quote.
func namesProgram(at spot, holder any) bool {
	if at.key != "0" {
		return false
	}
	return at.field == "Command" || (at.field == "Args" && variableProgram(holder) != "")
}

// descriptiveField matches the names of the fields of a custom status whose text says how the object is doing, or names another.
var descriptiveField = regexp.MustCompile(`(?i)(?:type|status|state|phase|reason|message|error|name|namespace|kind|group|version|revision)s?$`)

// status withholds the text of a custom status other than times and descriptions, since nobody knows what its fields mean.
func (c *censor) status(status *kube.CustomStatus) {
	status.Phase = c.output(status.Phase)
	status.Reason = c.output(status.Reason)
	for i := range status.Conditions {
		status.Conditions[i].Reason = c.unusual.Text(status.Conditions[i].Reason)
	}
	var others any
	if status.Decode(&others) != nil || others == nil {
		status.Others = nil
		return
	}
	status.Others, _ = json.Marshal(c.statusField("", others))
}

func (c *censor) statusField(name string, value any) any {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			value[key] = c.statusField(key, value[key])
		}
	case []any:
		for i := range value {
			value[i] = c.statusField(name, value[i])
		}
	case string:
		if _, err := time.Parse(time.RFC3339, value); err == nil {
			return value
		}
		if descriptiveField.MatchString(name) {
			return c.output(value)
		}
		return c.standIn(value)
	}
	return value
}

// isSetting is true of a value that someone has given a program, and that no rule reads.
func isSetting(at spot, holder any) bool {
	switch holder.(type) {
	case *corev1.EnvVar, *corev1.HTTPHeader:
		if at.field == "Value" {
			return true
		}
	}
	underSecretKey := at.field != "Data" && at.key != "" && redact.SecretName(at.key)
	return at.field == "Command" || at.field == "Args" || underSecretKey
}

// annotation keeps what rules may read. Many tools keep a whole manifest in an annotation, and kubectl --record a command.
func (c *censor) annotation(key, value string) string {
	quotesUser := strings.HasSuffix(key, "/change-cause") || key == corev1.LastAppliedConfigAnnotation
	ofKubernetes := ownDomain.MatchString(key) && !quotesUser
	if redact.SecretName(key) || (!ofKubernetes && !oneWord.MatchString(value)) {
		return c.standIn(value)
	}
	return c.output(value)
}

func (c *censor) output(text string) string { return c.all.Text(text) }

// message is lighter on a component's own wording, which rules must still be able to read: a password may be "password".
func (c *censor) message(text string, foreign bool) string {
	masked := c.output(text)
	if !foreign && masked != text {
		if _, own := message.Recognise(text); own {
			return c.unusual.Text(text)
		}
	}
	return masked
}

// quotesProgram is true of what has a message with a container's, probe's or hook's own output in it.
func quotesProgram(holder any) bool {
	switch h := holder.(type) {
	case *corev1.ContainerStateTerminated:
		return h.Reason != "StartError" && h.Reason != "ContainerCannotRun" && h.Reason != "ContainerStatusUnknown"
	case *kube.CustomStatus:
		// An operator may quote the program that it runs.
		return true
	case *corev1.ContainerStateWaiting:
		return strings.Contains(h.Reason, "Hook")
	case *corev1.Event:
		return h.Reason == "Unhealthy" || h.Reason == "ProbeWarning" || strings.Contains(h.Reason, "Hook")
	}
	return false
}

// variableProgram returns the name of a container's program, if that has variables in it.
func variableProgram(holder any) string {
	if c, ok := holder.(*corev1.Container); ok {
		if program := append(slices.Concat(c.Command, c.Args), "")[0]; strings.Contains(program, "$(") {
			return program
		}
	}
	return ""
}

// unexpanded undoes the runtime's filling in of such variables, whose values may come from a Secret that was never read.
func unexpanded(about kube.Object, text string) string {
	if pod, ok := about.(*corev1.Pod); ok {
		for _, c := range kube.Containers(pod) {
			if program, quoted := variableProgram(c.Container), message.Program(text); program != "" && quoted != "" {
				return strings.ReplaceAll(text, quoted, program)
			}
		}
	}
	return text
}

// AssumeUnchanged gives a new template the stand-ins that a saved one has in place of values,
// since there is no telling whether those differ. It is true if there are any.
func AssumeUnchanged(template, saved *corev1.PodTemplateSpec) (assumed bool) {
	unknown := map[string]string{}
	rewriteAll(saved, func(at spot, text string) string {
		if withheld(text) || strings.Contains(text, redact.Mask) {
			unknown[strings.Join(at.path, "\x00")] = text
		}
		return text
	})
	rewriteAll(template, func(at spot, text string) string {
		if standIn, found := unknown[strings.Join(at.path, "\x00")]; found {
			assumed = true
			return standIn
		}
		return text
	})
	return assumed
}

// NoteEveryValue makes the builder note, for masking in a saved file, the values of healthy pods, templates and ConfigMaps too.
func (b *Builder) NoteEveryValue() { b.private = &secrets{} }

func (b *Builder) notePrivate(object kube.Object) {
	var held secrets
	spec := &corev1.PodSpec{}
	switch o := object.(type) {
	case *corev1.ConfigMap:
		for key, value := range o.Data {
			if autoscalerStatus(o) == "" {
				held.noteEnvironment([]corev1.EnvVar{{Name: key, Value: value}})
			}
		}
	case *corev1.Pod:
		spec = &o.Spec
	default:
		if w, ok := kube.WorkloadOf(object); ok {
			spec = &w.Template.Spec
		}
	}
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		held.noteEnvironment(c.Env)
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.private.add(held)
}
