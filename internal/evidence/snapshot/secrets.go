package snapshot

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/text/redact"
)

// secrets are values that the evidence held and no report may. They are kept only to be masked.
type secrets struct {
	// certain are from Secrets, or are marked as credentials by a variable's or a flag's name. They are masked in all text.
	certain []string
	// possible are the values of other variables other than words, addresses and names. They are masked in what programs have said.
	possible []string
}

// shortestUnmarked is the least length of a value that is masked although nothing marks it as secret.
const shortestUnmarked = 8

// helmRelease is the type of the Secrets in which Helm keeps its packed releases, which no program prints.
const helmRelease corev1.SecretType = "helm.sh/release.v1"

func (s *secrets) add(other secrets) {
	s.certain = append(s.certain, other.certain...)
	s.possible = append(s.possible, other.possible...)
}

func (s *secrets) noteObject(object kube.Object) {
	switch o := object.(type) {
	case *corev1.Secret:
		s.noteSecret(o)
	case *corev1.ConfigMap:
		for key, value := range o.Data {
			if redact.IsCredential(key, value) && !words.MatchString(value) {
				s.possible = note(s.possible, value)
			}
			s.possible = note(s.possible, redact.Marked(value[:min(len(value), redact.Longest)])...)
		}
	case *corev1.Pod:
		if !IsHealthy(o) {
			s.notePodSpec(&o.Spec)
		}
	default:
		if w, ok := kube.WorkloadOf(object); ok {
			s.notePodSpec(&w.Template.Spec)
		}
	}
}

func (s *secrets) noteSecret(secret *corev1.Secret) {
	if secret.Type == corev1.SecretTypeServiceAccountToken || secret.Type == helmRelease {
		return
	}
	noteKey := func(key, value string) {
		value = strings.TrimSpace(value)
		isCertificate := strings.HasPrefix(value, "-----BEGIN CERTIFICATE") && !strings.Contains(value, "PRIVATE KEY")
		if !isCertificate && !redact.NamesHostOrUser(key, value) {
			s.noteCredential(value)
		}
	}
	for key, value := range secret.Data {
		noteKey(key, string(value))
	}
	for key, value := range secret.StringData {
		noteKey(key, value)
	}
}

func (s *secrets) noteCredential(value string) {
	if len(value) <= redact.Longest {
		s.certain = note(s.certain, append(redact.Parts(value), value)...)
	}
}

func (s *secrets) notePodSpec(spec *corev1.PodSpec) {
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			c := &containers[i]
			s.noteEnvironment(c.Env)
			s.noteCommand(slices.Concat(c.Command, c.Args))
			for _, probe := range []*corev1.Probe{c.StartupProbe, c.LivenessProbe, c.ReadinessProbe} {
				if probe != nil {
					s.noteAction(probe.Exec, probe.HTTPGet)
				}
			}
			if c.Lifecycle == nil {
				continue
			}
			for _, hook := range []*corev1.LifecycleHandler{c.Lifecycle.PostStart, c.Lifecycle.PreStop} {
				if hook != nil {
					s.noteAction(hook.Exec, hook.HTTPGet)
				}
			}
		}
	}
}

func (s *secrets) noteAction(exec *corev1.ExecAction, get *corev1.HTTPGetAction) {
	if exec != nil {
		s.noteCommand(exec.Command)
	}
	if get != nil {
		for _, header := range get.HTTPHeaders {
			s.certain = note(s.certain, redact.Marked(header.Name+": "+header.Value)...)
		}
	}
}

func (s *secrets) noteCommand(command []string) {
	s.certain = note(s.certain, redact.Marked(strings.Join(command, " "))...)
}

func (s *secrets) noteEnvironment(variables []corev1.EnvVar) {
	for _, variable := range variables {
		switch name, value := variable.Name, variable.Value; {
		case len(value) < redact.Shortest, withheld(value):
		case redact.IsCredential(name, value):
			s.noteCredential(value)
		default:
			s.certain = note(s.certain, redact.Marked(value)...)
			if len(value) >= shortestUnmarked && !isReadable(name, value) {
				s.possible = note(s.possible, value)
			}
		}
	}
}

func note(list []string, values ...string) []string {
	for _, value := range values {
		if len(value) >= redact.Shortest && len(value) <= redact.Longest {
			list = append(list, value)
		}
	}
	return list
}

// isReadable is true of a variable's value that is plain words, an address or a name.
func isReadable(name, value string) bool {
	return words.MatchString(value) || redact.IsAddress(value) || redact.NamesSomething(name, value)
}
