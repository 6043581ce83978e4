package replay

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// ParseFormat reads the format string of nginx's log_format or Apache's
// LogFormat, alone or with its directive.
func ParseFormat(text string) (*Format, error) {
	t := template{escapes: backslashes}
	if text = strings.TrimSpace(text); directive.MatchString(text) {
		if strings.Contains(text, "escape=none") {
			t.escapes = noEscapes
		}
		var parts []string
		for _, match := range quotedString.FindAllStringSubmatch(text, -1) {
			parts = append(parts, match[1]+match[2])
		}
		text = strings.Join(parts, "")
	}
	t.text = strings.TrimSpace(configEscapes.Replace(text))
	if !variablePattern.MatchString(t.text) {
		var err error
		if t.text, err = fromApache(t.text); err != nil {
			return nil, err
		}
	}
	f, err := t.compile(variables)
	if err = cmp.Or(f.checkComplete(), err); err != nil {
		return nil, err
	}
	return f, nil
}

var (
	// directive matches a format that still has the quotes of its configuration file.
	directive     = regexp.MustCompile(`^(?i:log_?format\s|'|"[^"]*\\")`)
	quotedString  = regexp.MustCompile(`'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"`)
	configEscapes = strings.NewReplacer(`\"`, `"`, `\'`, `'`, `\t`, "\t", `\n`, "\n", `\\`, `\`)

	// apacheField is %, any conditions on the status, any {argument}, and the name.
	apacheField = regexp.MustCompile(`%[<>!,\d]*(?:\{([^}]*)\})?[<>]?(\^t[io]|[a-zA-Z%])`)
)

// apacheFields gives Apache's fields in nginx's terms. Any other is ignored.
var apacheFields = map[string]string{
	"%": "%", "a": "${remote_addr}", "h": "${remote_addr}", "{remote}p": "${remote_port}", "u": "${remote_user}",
	"t": "[${time_local}]", "{sec}t": "${msec}", "{msec}t": "${msec}", "{usec}t": "${msec}",
	"r": "${request}", "m": "${request_method}", "U": "${uri}", "q": "${query_string}", "v": "${server_name}", "V": "${host}",
	"{c}a": "${remote_addr}", "{c}h": "${remote_addr}",
}

func fromApache(text string) (string, error) {
	var err error
	text = apacheField.ReplaceAllStringFunc(text, func(written string) string {
		match := apacheField.FindStringSubmatch(written)
		argument, name := match[1], match[2]
		if name == "t" { // of the request's start or its end
			argument = strings.TrimLeft(strings.TrimPrefix(strings.TrimPrefix(argument, "begin"), "end"), ":")
		}
		switch known, ok := apacheFields["{"+argument+"}"+name]; {
		case ok:
			return known
		case argument == "":
			return cmp.Or(apacheFields[name], "${_}")
		case name == "i":
			return "${http_" + strings.ReplaceAll(argument, "-", "_") + "}"
		case name == "t" && (argument == "%Y-%m-%dT%H:%M:%S%z" || argument == "%FT%T%z"):
			return "${time_iso8601}"
		case name == "t":
			err = fmt.Errorf("cannot read the time %.64q; log %%t, %%{msec}t or %%{%%FT%%T%%z}t", written)
		}
		return "${_}"
	})
	return text, err
}
