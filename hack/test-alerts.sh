#!/usr/bin/env bash
# Runs promtool on the rules inside the PrometheusRule, and on the dashboard's queries.
set -euo pipefail
command -v "$PROMTOOL" >/dev/null || { echo "Install promtool, which comes with Prometheus, or set PROMTOOL to its path." >&2; exit 1; }
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# The tests are about when alerts fire, so the annotations' wording is left out.
sed -e '1,/^spec:/d' -e 's/^  //' "$ROOT/config/observability/alerts.yaml" >"$work/full.yaml"
grep -vE '^ *(annotations|summary|runbook_url):' "$work/full.yaml" >"$work/rules.yaml"
cp "$ROOT/tests/alerts.yaml" "$work/"
"$PROMTOOL" check rules "$work/full.yaml"
"$PROMTOOL" test rules "$work/alerts.yaml"

# The dashboard's queries, as recording rules, so that promtool parses them too.
{
  echo 'groups: [{name: dashboard, rules: ['
  sed -nE 's/\$__rate_interval/5m/g; s/^ *"expr": (".*"),?$/{expr: \1, record: panel/p' "$ROOT/config/observability/dashboard.json" | awk '{print $0 NR "},"}'
  echo ']}]'
} >"$work/dashboard.yaml"
"$PROMTOOL" check rules "$work/dashboard.yaml"
