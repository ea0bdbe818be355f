" spawnfix for Vim. Copy this file to ~/.vim/plugin/ (~\vimfiles\plugin\ on Windows).
"
"   :SpawnfixCheck [PATH...]   put the findings in the quickfix list
"   :SpawnfixApply             fix this buffer, saved or not; `u` undoes it
"   :SpawnfixHere              fix the construct on the cursor's line

if exists('g:loaded_spawnfix')
  finish
endif
let g:loaded_spawnfix = 1

" A notebook's finding names a cell, which is no line of the file. Routes match neither form and stay as text.
let s:errorformat = '%f:%\%%(cell %\d%\+:%\d%\+:%\d%\+: %\)%\@=%m,%f:%l:%c: %m'

function! s:Command(arguments) abort
  return join(map([get(g:, 'spawnfix_command', 'spawnfix')] + a:arguments, 'shellescape(v:val)'))
endfunction

function! s:Report(lines, status) abort
  let l:lines = map(a:lines, 'substitute(v:val, "\r$", "", "")')
  if a:status != 0 && a:status != 1
    echohl ErrorMsg
    for l:line in l:lines
      echomsg l:line
    endfor
    echohl None
    return
  endif
  " The summary's last line is shown as a message. Its notes stay in the list, as text.
  let l:headline = remove(filter(l:lines, 'v:val !~# "^Next: "'), -1)
  call setqflist([], ' ', {'title': 'spawnfix', 'lines': l:lines, 'efm': s:errorformat})
  cwindow
  echomsg 'spawnfix: ' . l:headline
endfunction

function! s:Check(...) abort
  let l:lines = systemlist(s:Command(['check'] + a:000))
  call s:Report(l:lines, v:shell_error)
endfunction

function! s:Apply(options) abort
  if empty(expand('%'))
    return s:Report(['spawnfix: give this buffer a file name first'], 2)
  endif
  " Through files, so that the text keeps its encoding and line ends, and messages stay out of it.
  let [l:before, l:after, l:messages] = [tempname(), tempname(), tempname()]
  try
    silent execute 'noautocmd keepalt write' fnameescape(l:before)
    let l:command = s:Command(['apply', '-', '--stdin-filename', expand('%:p')] + a:options)
    call system(printf('%s <%s >%s 2>%s', l:command, shellescape(l:before), shellescape(l:after), shellescape(l:messages)))
    let l:status = v:shell_error
    if (l:status == 0 || l:status == 1) && getfsize(l:after) > 0 && readfile(l:after) !=# readfile(l:before)
      call s:Replace(l:after)
    endif
    call s:Report(readfile(l:messages), l:status)
  finally
    call map([l:before, l:after, l:messages], 'delete(v:val)')
  endtry
endfunction

function! s:Replace(file) abort
  let [l:view, l:length] = [winsaveview(), line('$')]
  let l:encoding = empty(&fileencoding) ? &encoding : &fileencoding
  call setline(1, map(readfile(a:file), 'iconv(v:val, l:encoding, &encoding)'))
  silent call deletebufline('%', len(readfile(a:file)) + 1, '$')
  " New definitions go above the code that uses them, so this keeps the cursor on that code.
  let l:view.lnum += line('$') - l:length
  let l:view.topline += line('$') - l:length
  call winrestview(l:view)
endfunction

command! -nargs=* -complete=file SpawnfixCheck call s:Check(<f-args>)
command! SpawnfixApply call s:Apply([])
command! SpawnfixHere call s:Apply(['--line', line('.')])
