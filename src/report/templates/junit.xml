<?xml version="1.0" encoding="UTF-8"?>
{% macro count(findings, outcome) %}{{ findings | selectattr("outcome", "eq", outcome) | list | length }}{% endmacro %}
<testsuites name="bench-action">
{% for findings in suites %}
  <testsuite name="{{ findings[0].benchmark }}" tests="{{ findings | length }}" failures="{{ count(findings, "failed") }}" errors="0" skipped="{{ count(findings, "undecided") }}" time="{{ "%.3f" | format(findings[0].seconds) }}">
{% for it in findings %}
    <testcase classname="{{ it.benchmark }}" name="{{ it.name }}" file="{{ it.file }}" time="{{ "%.3f" | format(it.seconds) }}">
{% if it.outcome == "failed" %}
      <failure message="{{ it.message }}">{{ it.message }}</failure>
{% elif it.outcome == "undecided" %}
      <skipped message="{{ it.message }}"/>
{% endif %}
      <system-out>{{ it.message }}</system-out>
    </testcase>
{% endfor %}
  </testsuite>
{% endfor %}
</testsuites>
