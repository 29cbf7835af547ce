/**
 * Each script hands the words up to the cursor to `keelson completion offer`, so it never goes out
 * of date. An offer is a line: a word, a tab and its meaning. With none, the shell offers files.
 */
export const scripts = {
  // Bash also breaks words at = and :, so the line is split here, and what it keeps is cut from each offer.
  bash: `_keelson() {
  local line=\${COMP_LINE:0:COMP_POINT} words offer quoted kept
  IFS=$' \\t' read -a words <<< "$line"
  [[ $line == *[^\\\\][[:blank:]] ]] && words+=('')
  words=("\${words[@]/#\\~\\//$HOME/}")
  kept=\${words[\${#words[@]}-1]}
  kept=\${kept%"\${kept##*[=:]}"}
  COMPREPLY=()
  while IFS=$'\\t' read -r offer _; do
    printf -v quoted %q "\${offer#"$kept"}"
    COMPREPLY+=("$quoted")
  done < <("\${words[0]}" completion offer -- "\${words[@]:1}" 2>/dev/null)
  [[ \${COMPREPLY[0]-} == *= ]] && compopt -o nospace 2>/dev/null
  return 0
}
complete -o default -F _keelson keelson`,

  zsh: `#compdef keelson
_keelson() {
  local line offer meaning
  local -a whole keys
  for line in \${(f)"$(\${~words[1]} completion offer -- "\${(@Q)words[2,CURRENT]}" 2>/dev/null)"}; do
    offer=\${line%%$'\\t'*} meaning=\${line#*$'\\t'}
    line=\${\${offer//\\\\/\\\\\\\\}//:/\\\\:}\${meaning:+:$meaning}
    if [[ $offer == *= ]]; then keys+=($line); else whole+=($line); fi
  done
  if (( $#whole + $#keys )); then _describe keelson whole -- keys -S ''; else _files; fi
}
if [[ $funcstack[1] == _keelson ]]; then _keelson; else compdef _keelson keelson; fi`,

  fish: `function __keelson_offer
    set -l words (commandline -opc)
    set -l last (commandline -ct | string unescape)
    set -l offers ($words[1] completion offer -- $words[2..] "$last" 2>/dev/null)
    if set -q offers[1]
        printf '%s\\n' $offers
    else
        __fish_complete_path "$last"
    end
end
complete -c keelson -f -a '(__keelson_offer)'`,
};
