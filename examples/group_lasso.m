% A solver in Octave, for the penalised form at p = 2: accelerated proximal gradient, which stops on the duality gap.
%
%   bgsc check-solver --command "octave-cli -q examples/group_lasso.m" --supports groups

addpath(fileparts(mfilename('fullpath')));  % bgsc_serve.m is beside this file.

function C = solve_group(D, X, blocks, lam)
  members = sparse(blocks, 1:numel(blocks), 1);
  lipschitz = norm(D) ^ 2;
  C = zeros(columns(D), columns(X));
  ahead = C;
  age = 0;
  while true
    R = X - D * C;
    Theta = R / max(1, sqrt(max(members * sumsq(D' * R, 2))) / lam);
    primal = sumsq(R(:)) / 2 + lam * sum(sqrt(members * sumsq(C, 2)));
    if primal - (X(:) - Theta(:) / 2)' * Theta(:) <= 1e-7 * primal
      return
    end
    for step = 1:10
      Z = ahead + D' * (X - D * ahead) / lipschitz;
      factors = 1 - lam ./ max(lipschitz * sqrt(members * sumsq(Z, 2)), lam);
      next = Z .* factors(blocks);
      move = next - C;
      age = (age + 1) * ((ahead - next)(:)' * move(:) <= 0);  % The momentum restarts when it points uphill.
      ahead = next + age / (age + 3) * move;
      C = next;
    end
  end
end

function C = solve(p)
  C = zeros(columns(p.D), columns(p.X));
  for group = 1:max(p.groups)
    C(:, p.groups == group) = solve_group(p.D, p.X(:, p.groups == group), p.blocks, p.lam);
  end
end

bgsc_serve(argv(){end}, @solve);
