# Allow one of these commands of fleet/unasked.py, if it stands alone and has only plain words after it.
# With no output, Copilot decides as it would have. Bare quotes cannot match inside a text, where they are escaped.
commands='mesh-task (status|list)|mesh-team status|agent-mesh (show|log|trace|peek|explain)'
request='"toolName":"bash","toolInput":[{]"command":"('$commands')( +[A-Za-z0-9_=.:,@-]+)*"[}]'

if LC_ALL=C grep -Eq "^[{][^{]*,$request"; then
  echo '{"behavior": "allow"}'
fi
