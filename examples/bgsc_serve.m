function bgsc_serve(folder, solve)
% BGSC_SERVE  Connect a solver in Octave or MATLAB to `bgsc check-solver --command`.
%
%   bgsc_serve(folder, @(p) my_solver(p.D, p.X, p.blocks, p.lam))
%
% `folder` is the last argument of the command. `solve` gets a struct with the fields D, X, blocks, groups, weights,
% lam, max_residual, p, reconstructed, l1, ridge, nonnegative, intercept, fit_weights, loss, offset and params.
% D is the design matrix, and X is the response. The labels in blocks and groups count from 1. params is a struct that
% is passed on unchanged, so any indices in it count from 0.
% `solve` returns the coefficients, atoms x signals, or a struct with the fields `coef` and `intercept`.
%
% To skip a problem, call error('bgsc:declined', 'why'). To reject it as invalid, call error('bgsc:refused', 'why').

  while true
    problem = read_problem(folder);
    outcome = 'bgsc-answered';
    try
      write_answer(folder, problem, solve(problem));
    catch failure
      if ~any(strcmp(failure.identifier, {'bgsc:declined', 'bgsc:refused'}))
        rethrow(failure);
      end
      fprintf(2, '%s\n', failure.message);
      outcome = strrep(failure.identifier, ':', '-');
    end
    marker = [folder '/' outcome];
    fclose(fopen(marker, 'w'));
    if ~next_problem_arrives(folder, marker)
      return
    end
  end
end

function arrives = next_problem_arrives(folder, marker)
  max_idle_seconds = 600;
  idle = tic;
  while isfile(marker) && toc(idle) < max_idle_seconds
    pause(0.001);
  end
  arrives = ~isfile(marker) && isfile([folder '/protocol.csv']);
end

function p = read_problem(folder)
  for name = {'protocol', 'blocks', 'groups', 'weights', 'lam', 'max_residual', 'p', 'reconstructed'}
    p.(name{1}) = read_matrix(folder, name{1});
  end
  p.blocks = p.blocks + 1;
  p.groups = p.groups + 1;
  p.params = read_params(folder);
  if p.protocol == 1
    p.D = read_matrix(folder, 'D');
    p.X = read_matrix(folder, 'X');
    p.l1 = zeros(size(p.blocks));
    p.ridge = zeros(size(p.weights));
    p.fit_weights = ones(size(p.X));
    [p.nonnegative, p.intercept, p.complex] = deal(0);
  elseif p.protocol <= 3
    names = 'XY';
    signals = names(p.protocol - 1);
    p.D = read_matrix(folder, 'D_real') + 1i * read_matrix(folder, 'D_imag');
    p.X = read_matrix(folder, [signals '_real']) + 1i * read_matrix(folder, [signals '_imag']);
    for name = {'l1', 'ridge', 'fit_weights', 'nonnegative', 'intercept', 'complex'}
      p.(name{1}) = read_matrix(folder, name{1});
    end
  else
    error('bgsc_serve reads versions 1 to 3 of the protocol, not %g.', p.protocol);
  end
  p.loss = 'squares';
  p.offset = zeros(size(p.X));
  if p.protocol == 3
    losses = {'squares', 'logistic', 'multinomial', 'poisson'};
    p.loss = losses{read_matrix(folder, 'loss') + 1};
    p.offset = read_matrix(folder, 'offset');
  end
end

function params = read_params(folder)
  params = struct();
  if isfile([folder '/params.csv'])
    for line = strsplit(strtrim(fileread([folder '/params.csv'])), char(10))
      words = strsplit(strtrim(line{1}), ',');
      params.(words{1}) = zeros(str2double(words(2:3)));
      if ~isempty(params.(words{1}))
        params.(words{1}) = read_matrix(folder, ['param_' words{1}]);
      end
    end
  end
end

function write_answer(folder, p, answer)
  if ~isstruct(answer)
    answer = struct('coef', answer);
  end
  if p.protocol == 1
    write_matrix(folder, 'C', answer.coef);
  else
    write_parts(folder, 'C', answer.coef);
    if isfield(answer, 'intercept')
      write_parts(folder, 'mu', answer.intercept(:));
    end
  end
end

function A = read_matrix(folder, name)
  file = fopen([folder '/' name '.csv']);
  text = fread(file, [1 Inf], '*char');
  fclose(file);
  A = reshape(sscanf(strrep(text, ',', ' '), '%f'), [], sum(text == char(10))).';
end

function write_parts(folder, name, A)
  write_matrix(folder, [name '_real'], real(A));
  write_matrix(folder, [name '_imag'], imag(A));
end

function write_matrix(folder, name, A)
  if ~isreal(A)
    error('The answer is complex, but the problem is real.');
  end
  file = fopen([folder '/' name '.csv'], 'w');
  fprintf(file, [repmat('%.17g,', 1, size(A, 2) - 1) '%.17g\n'], full(A).');
  fclose(file);
end
