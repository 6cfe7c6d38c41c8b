package snapshot

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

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
	known := func(values ...[]string) *redact.Values {
		return redact.NewValues(slices.Concat(values...), s.masks.isName)
	}
	certain, possible := slices.Concat(s.masks.certain, s.private.certain), unusual(slices.Concat(s.masks.possible, s.private.possible))
	return &censor{
		snapshot: s, standIns: map[string]string{},
		all: known(certain, possible), unusual: known(unusual(certain), possible), credentials: known(unusual(certain)),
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
	object, about := Copy(original), original
	if event, ok := original.(*corev1.Event); ok {
		about = c.snapshot.Pods.object(event.InvolvedObject.Namespace, event.InvolvedObject.Name)
	}
	rewriteAll(object, func(at spot, text string) string {
		switch holder := at.holder.Addr().Interface(); {
		case naming(at.field):
			return text
		case at.field == "Annotations":
			return c.annotation(at.key, text)
		case strings.HasSuffix(at.field, "Message"):
			return c.message(unexpanded(about, text), quotesProgram(holder))
		case at.field == "Command" && at.key == "0", at.field == "MountOptions", at.field == "Args" && at.key == "0" && variableProgram(holder) != "":
			return c.output(text)
		case at.field == "Command", at.field == "Args", at.field == "Value" && setting(holder), at.field != "Data" && at.key != "" && redact.SecretName(at.key):
			return c.standIn(text)
		case strings.ContainsAny(text, "@?"):
			text = redact.Text(text)
		}
		return c.credentials.Mask(text)
	})
	return object
}

func setting(holder any) bool {
	switch holder.(type) {
	case *corev1.EnvVar, *corev1.HTTPHeader:
		return true
	}
	return false
}

// annotation keeps what rules may read. Many tools keep a whole manifest in an annotation, and kubectl --record a command.
func (c *censor) annotation(key, value string) string {
	if own := ownDomain.MatchString(key) && !strings.HasSuffix(key, "/change-cause") && key != corev1.LastAppliedConfigAnnotation; redact.SecretName(key) || (!own && !oneWord.MatchString(value)) {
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
			text, assumed = standIn, true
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
