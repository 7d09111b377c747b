package mention

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/types"
)

// Address is a host that a text names.
type Address struct {
	Scheme, Host string
	// Port is 0 where the text has none.
	Port int32
	// Key is the field or variable in which it stands.
	Key string
	// IsCertain is unset for text that only looks like an address, such as a tag.
	IsCertain bool
}

// Service returns the one that the host would name for a pod in namespace.
func (a Address) Service(namespace string) types.NamespacedName {
	name, rest, qualified := strings.Cut(a.Host, ".")
	if qualified {
		namespace, _, _ = strings.Cut(rest, ".")
	}
	return types.NamespacedName{Namespace: namespace, Name: name}
}

// String leaves out the path, and anything else that could hold a credential.
func (a Address) String() string {
	text := a.Host
	if a.Scheme != "" {
		text = a.Scheme + "://" + text
	}
	if a.Port != 0 {
		text += fmt.Sprint(":", a.Port)
	}
	return text
}

var (
	addressWord = regexp.MustCompile(`^(?:[^/]*?([a-z][a-z0-9+]*)://)?([a-z0-9][-a-z0-9.]{0,252})(?::(\d{1,5}))?(?:/.*)?$`)
	credentials = regexp.MustCompile(`://[^/\s]*@`)
	variableUse = regexp.MustCompile(`\.?\$[({]?\w+[)}]?`)
	addressKey  = regexp.MustCompile(`(?i)(address|addr|host|url|uri|endpoint|server|broker)s?$`)
)

const (
	// maxExpanded is the longest text in which variables are filled in.
	maxExpanded = 64 << 10
	// maxValue is the most that one variable adds.
	maxValue = 253
)

// expand fills in the variables that have a value. An unknown one after a dot is taken for the pod's namespace, as it mostly is.
func expand(text string, variables map[string]string, namespace string) string {
	if len(text) > maxExpanded || !strings.Contains(text, "$") {
		return text
	}
	return variableUse.ReplaceAllStringFunc(text, func(use string) string {
		value := variables[strings.Trim(use, ".$(){}")]
		if strings.HasPrefix(use, ".") {
			return fmt.Sprintf(".%.*s", maxValue, cmp.Or(value, namespace))
		}
		return fmt.Sprintf("%.*s", maxValue, cmp.Or(value, use))
	})
}

// addressesIn finds URLs, hosts with a port, KubeRay's Services, and the value of a key that is named for an address.
func addressesIn(key, text string) (found []Address) {
	isSetting := addressKey.MatchString(key)
	if strings.Contains(text, "@") {
		text = credentials.ReplaceAllLiteralString(text, "://")
	}
	for line := range strings.Lines(text) {
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		for word := range strings.FieldsFuncSeq(line, endsWord) {
			word = strings.TrimRight(word, ".:")
			if !isSetting && !strings.Contains(word, ":") && !strings.Contains(word, "-svc") {
				continue
			}
			address, ok := parseAddress(word)
			address.Key = key
			address.IsCertain = address.IsCertain || (isSetting && word == text)
			if ok && (address.IsCertain || address.Port != 0) {
				found = append(found, address)
			}
		}
	}
	return found
}

func endsWord(c rune) bool {
	return !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune("-._:/+", c)
}

func parseAddress(word string) (Address, bool) {
	match := addressWord.FindStringSubmatch(word)
	if match == nil {
		return Address{}, false
	}
	port, _ := strconv.ParseUint(match[3], 10, 16)
	address := Address{Scheme: match[1], Host: match[2], Port: int32(port)}
	service := address.Service("").Name
	isKubeRays := strings.HasSuffix(service, "-head-svc") || strings.HasSuffix(service, "-serve-svc")
	hasDomainAndPort := address.Port != 0 && strings.Contains(address.Host, ".")
	address.IsCertain = address.Scheme != "" || isKubeRays || hasDomainAndPort
	return address, true
}
